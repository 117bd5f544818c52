//go:build rdma && cgo && linux

#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

// Posting, polling and arming are inline in the headers, and call the driver directly.
#define SYMBOLS(X) \
	X(verbs, ibv_ack_cq_events) \
	X(verbs, ibv_alloc_pd) \
	X(verbs, ibv_create_comp_channel) \
	X(verbs, ibv_create_cq) \
	X(verbs, ibv_dealloc_pd) \
	X(verbs, ibv_dereg_mr) \
	X(verbs, ibv_destroy_comp_channel) \
	X(verbs, ibv_destroy_cq) \
	X(verbs, ibv_get_cq_event) \
	X(verbs, ibv_reg_mr) \
	X(verbs, ibv_wc_status_str) \
	X(cm, rdma_accept) \
	X(cm, rdma_ack_cm_event) \
	X(cm, rdma_bind_addr) \
	X(cm, rdma_connect) \
	X(cm, rdma_create_event_channel) \
	X(cm, rdma_create_id) \
	X(cm, rdma_create_qp) \
	X(cm, rdma_destroy_event_channel) \
	X(cm, rdma_destroy_id) \
	X(cm, rdma_destroy_qp) \
	X(cm, rdma_disconnect) \
	X(cm, rdma_event_str) \
	X(cm, rdma_get_cm_event) \
	X(cm, rdma_get_src_port) \
	X(cm, rdma_listen) \
	X(cm, rdma_reject) \
	X(cm, rdma_resolve_addr) \
	X(cm, rdma_resolve_route)

#define DECLARE(library, name) __typeof__(name) *name;
static struct { SYMBOLS(DECLARE) } lib;

// load_failure copies the message, since dlerror's own belongs to one thread.
static const char *load_failure(void) {
	static char message[512];
	snprintf(message, sizeof message, "%s", dlerror());
	return message;
}

const char *tm_load(void) {
	void *verbs, *cm;
	if (!(verbs = dlopen("libibverbs.so.1", RTLD_NOW)) || !(cm = dlopen("librdmacm.so.1", RTLD_NOW)))
		return load_failure();
#define LOOK_UP(library, name) if (!(lib.name = dlsym(library, #name))) return load_failure();
	SYMBOLS(LOOK_UP)
	return NULL;
}

// with_errno is for the verbs that return their error number.
static int with_errno(int code) {
	errno = code;
	return code ? -1 : 0;
}

struct rdma_event_channel *tm_create_events(void) { return lib.rdma_create_event_channel(); }

void tm_destroy_events(struct rdma_event_channel *events) { lib.rdma_destroy_event_channel(events); }

int tm_take_event(struct rdma_event_channel *events, struct tm_event *out) {
	struct rdma_cm_event *e;
	if (lib.rdma_get_cm_event(events, &e))
		return -1;
	*out = (struct tm_event){.id = e->id, .name = lib.rdma_event_str(e->event), .kind = e->event, .status = e->status};
	if (e->event == RDMA_CM_EVENT_CONNECT_REQUEST && e->param.conn.private_data_len >= TM_SECRET_BYTES)
		memcpy(out->secret, e->param.conn.private_data, TM_SECRET_BYTES);
	return lib.rdma_ack_cm_event(e);
}

struct rdma_cm_id *tm_create_id(struct rdma_event_channel *events) {
	struct rdma_cm_id *id;
	return lib.rdma_create_id(events, &id, NULL, RDMA_PS_TCP) ? NULL : id;
}

void tm_destroy_id(struct rdma_cm_id *id) {
	if (id->qp) {
		lib.rdma_disconnect(id); // fails, harmlessly, if it never connected
		lib.rdma_destroy_qp(id);
	}
	lib.rdma_destroy_id(id);
}

int tm_bind(struct rdma_cm_id *id, void *address) { return lib.rdma_bind_addr(id, address); }

int tm_listen(struct rdma_cm_id *id) { return lib.rdma_listen(id, 128); }

uint16_t tm_port(struct rdma_cm_id *id) { return be16toh(lib.rdma_get_src_port(id)); }

int tm_resolve_address(struct rdma_cm_id *id, void *from, void *to, int timeout_ms) {
	return lib.rdma_resolve_addr(id, from, to, timeout_ms);
}

int tm_resolve_route(struct rdma_cm_id *id, int timeout_ms) { return lib.rdma_resolve_route(id, timeout_ms); }

int tm_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_cq *cq) {
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .sq_sig_all = 1,
		.cap = {.max_send_wr = TM_DEPTH, .max_send_sge = 1, .max_recv_wr = 1, .max_recv_sge = 1},
	};
	return lib.rdma_create_qp(id, pd, &attr);
}

// The side that connects issues READs and serves none. The side that accepts only serves them.
int tm_connect(struct rdma_cm_id *id, const void *secret) {
	struct rdma_conn_param param = {
		.private_data = secret, .private_data_len = TM_SECRET_BYTES, .initiator_depth = TM_DEPTH, .retry_count = 7,
	};
	return lib.rdma_connect(id, &param);
}

int tm_accept(struct rdma_cm_id *id) {
	struct rdma_conn_param param = {.responder_resources = TM_DEPTH};
	return lib.rdma_accept(id, &param);
}

int tm_reject(struct rdma_cm_id *id) { return lib.rdma_reject(id, NULL, 0); }

struct ibv_pd *tm_alloc_pd(struct ibv_context *device) { return lib.ibv_alloc_pd(device); }

int tm_dealloc_pd(struct ibv_pd *pd) { return with_errno(lib.ibv_dealloc_pd(pd)); }

struct ibv_mr *tm_register(struct ibv_pd *pd, void *memory, size_t size, int access) {
	return (lib.ibv_reg_mr)(pd, memory, size, access); // the parentheses keep a macro of that name away
}

int tm_deregister(struct ibv_mr *mr) { return with_errno(lib.ibv_dereg_mr(mr)); }

struct ibv_cq *tm_create_cq(struct ibv_context *device) {
	struct ibv_comp_channel *channel = lib.ibv_create_comp_channel(device);
	if (!channel)
		return NULL;
	struct ibv_cq *cq = lib.ibv_create_cq(device, TM_DEPTH, NULL, channel, 0);
	if (!cq) {
		int cause = errno;
		lib.ibv_destroy_comp_channel(channel);
		errno = cause;
	}
	return cq;
}

void tm_destroy_cq(struct ibv_cq *cq) {
	struct ibv_comp_channel *channel = cq->channel;
	lib.ibv_destroy_cq(cq);
	lib.ibv_destroy_comp_channel(channel);
}

int tm_post_read(struct rdma_cm_id *id, struct ibv_mr *into, uint32_t size, uint64_t from, uint32_t key, bool fence) {
	struct ibv_sge sge = {.addr = (uintptr_t)into->addr, .length = size, .lkey = into->lkey};
	struct ibv_send_wr *refused, request = {
		.opcode = IBV_WR_RDMA_READ, .send_flags = fence ? IBV_SEND_FENCE : 0,
		.sg_list = &sge, .num_sge = 1, .wr.rdma = {.remote_addr = from, .rkey = key},
	};
	return with_errno(ibv_post_send(id->qp, &request, &refused));
}

// The order matters: a completion that comes after the poll finds the queue
// armed, and its notice is still in the channel when the caller sleeps.
int tm_take_completion(struct ibv_cq *cq) {
	struct ibv_cq *noticed;
	void *context;
	while (lib.ibv_get_cq_event(cq->channel, &noticed, &context) == 0)
		lib.ibv_ack_cq_events(noticed, 1);
	if (with_errno(ibv_req_notify_cq(cq, 0)))
		return -1;
	struct ibv_wc completion;
	int n = ibv_poll_cq(cq, 1, &completion);
	return n == 1 ? (int)completion.status : with_errno(n == 0 ? EAGAIN : EIO);
}

const char *tm_status_name(int status) { return lib.ibv_wc_status_str(status); }
