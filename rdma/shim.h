// The calls into libibverbs and librdmacm. The libraries are loaded at run
// time, so only their headers are needed to build. A function that fails
// returns -1 or NULL and sets errno, whichever way the library has of failing.

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

// TM_DEPTH is how many READs a connection may have under way.
#define TM_DEPTH 2
#define TM_SECRET_BYTES 16

// tm_event is what we use of a CM event, which the library frees once it is acknowledged.
struct tm_event {
	struct rdma_cm_id *id;
	const char *name;
	int kind, status;
	uint8_t secret[TM_SECRET_BYTES]; // of a connect request, or zeros
};

// tm_load must succeed before any other call. It returns NULL, or why it failed.
const char *tm_load(void);

struct rdma_event_channel *tm_create_events(void);
void tm_destroy_events(struct rdma_event_channel *events);
int tm_take_event(struct rdma_event_channel *events, struct tm_event *out);

struct rdma_cm_id *tm_create_id(struct rdma_event_channel *events);
void tm_destroy_id(struct rdma_cm_id *id);
int tm_bind(struct rdma_cm_id *id, void *address);
int tm_listen(struct rdma_cm_id *id);
uint16_t tm_port(struct rdma_cm_id *id);
int tm_resolve_address(struct rdma_cm_id *id, void *from, void *to, int timeout_ms);
int tm_resolve_route(struct rdma_cm_id *id, int timeout_ms);
int tm_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_cq *cq);
int tm_connect(struct rdma_cm_id *id, const void *secret);
int tm_accept(struct rdma_cm_id *id);
int tm_reject(struct rdma_cm_id *id);

struct ibv_pd *tm_alloc_pd(struct ibv_context *device);
int tm_dealloc_pd(struct ibv_pd *pd);
struct ibv_mr *tm_register(struct ibv_pd *pd, void *memory, size_t size, int access);
int tm_deregister(struct ibv_mr *mr);

// tm_create_cq returns a completion queue with a channel of its own.
struct ibv_cq *tm_create_cq(struct ibv_context *device);
void tm_destroy_cq(struct ibv_cq *cq);
int tm_post_read(struct rdma_cm_id *id, struct ibv_mr *into, uint32_t size, uint64_t from, uint32_t key, bool fence);
// tm_take_completion returns a READ's status. After EAGAIN, the channel becomes readable with the next.
int tm_take_completion(struct ibv_cq *cq);
const char *tm_status_name(int status);
