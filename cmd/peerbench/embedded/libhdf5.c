/* libhdf5's side of the codec workloads, in the layout of docs/reference/hdf5.md.
 *
 *   libhdf5 write FILE ROWS SIZE   takes payloads on standard input; prints CPU and wall seconds
 *   libhdf5 read FILE ROWS SIZE    prints the same
 *   libhdf5 dump FILE ROWS SIZE    reads in the same way, and prints the payloads
 *   libhdf5 version
 */
#include <hdf5.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DATASET "/story_chunks/data.vlen_bytes"

/* Rows for each call. Their buffers stay in the processor's cache. */
static const hsize_t batch_rows = 4096;

typedef struct {
	uint64_t story, time, client;
	uint32_t index;
	hvl_t payload;
} row;

static void require(int holds, const char *what) {
	if (!holds) {
		fprintf(stderr, "failed: %s\n", what);
		exit(1);
	}
}

static hid_t must(hid_t result) {
	require(result >= 0, "a call of libhdf5");
	return result;
}

static double seconds(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static hid_t row_type(void) {
	hid_t type = must(H5Tcreate(H5T_COMPOUND, sizeof(row)));
	must(H5Tinsert(type, "storyId", HOFFSET(row, story), H5T_NATIVE_UINT64));
	must(H5Tinsert(type, "eventTime", HOFFSET(row, time), H5T_NATIVE_UINT64));
	must(H5Tinsert(type, "clientId", HOFFSET(row, client), H5T_NATIVE_UINT64));
	must(H5Tinsert(type, "eventIndex", HOFFSET(row, index), H5T_NATIVE_UINT32));
	must(H5Tinsert(type, "logRecord", HOFFSET(row, payload), must(H5Tvlen_create(H5T_NATIVE_UINT8))));
	return type;
}

static row *take_rows(hsize_t count, size_t size) {
	row *rows = calloc(count, sizeof(row));
	char *payloads = malloc(count * size);
	require(rows && payloads && fread(payloads, size, count, stdin) == count, "taking the payloads");
	for (hsize_t i = 0; i < count; i++)
		rows[i] = (row){1, i, 1, (uint32_t)i, {size, payloads + i * size}};
	return rows;
}

static hid_t access_list(void) {
	hid_t access = must(H5Pcreate(H5P_FILE_ACCESS));
	must(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));
	return access;
}

/* Selects the batch that begins at from, and returns a space of its size. */
static hid_t select_batch(hid_t space, hsize_t from, hsize_t count, hsize_t *n) {
	*n = count - from < batch_rows ? count - from : batch_rows;
	must(H5Sselect_hyperslab(space, H5S_SELECT_SET, &from, NULL, n, NULL));
	return must(H5Screate_simple(1, n, NULL));
}

/* Without buffers of ours, libhdf5 would allocate and clear its own in each call. */
static hid_t transfer_list(void) {
	hid_t transfer = must(H5Pcreate(H5P_DATASET_XFER));
	must(H5Pset_buffer(transfer, batch_rows * sizeof(row), calloc(batch_rows, sizeof(row)), calloc(batch_rows, sizeof(row))));
	return transfer;
}

static void write_file(const char *path, const row *rows, hsize_t count) {
	hid_t file = must(H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, access_list()));
	hid_t type = row_type(), space = must(H5Screate_simple(1, &count, NULL)), transfer = transfer_list();
	must(H5Gclose(must(H5Gcreate2(file, "/story_chunks", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT))));
	hid_t dataset = must(H5Dcreate2(file, DATASET, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
	for (hsize_t from = 0, n; from < count; from += n) {
		hid_t batch = select_batch(space, from, count, &n);
		must(H5Dwrite(dataset, type, batch, space, transfer, rows + from));
		must(H5Sclose(batch));
	}
	must(H5Dclose(dataset));
	must(H5Fclose(file));
}

/* Payloads go into one buffer, which spares libhdf5 a malloc and a free for each. */
typedef struct {
	char *bytes;
	size_t used, size;
} arena;

static void *arena_take(size_t n, void *context) {
	arena *a = context;
	require(n <= a->size - a->used, "the size of the payloads");
	a->used += n;
	return a->bytes + a->used - n;
}

static void arena_keep(void *bytes, void *context) { (void)bytes, (void)context; }

static void read_file(const char *path, hsize_t count, size_t size, int dump) {
	hid_t file = must(H5Fopen(path, H5F_ACC_RDONLY, access_list()));
	hid_t dataset = must(H5Dopen2(file, DATASET, H5P_DEFAULT));
	hid_t type = row_type(), space = must(H5Dget_space(dataset)), transfer = transfer_list();
	arena payloads = {malloc(batch_rows * size), 0, batch_rows * size};
	row *rows = calloc(batch_rows, sizeof(row));
	require(payloads.bytes && rows, "allocating");
	require((hsize_t)H5Sget_simple_extent_npoints(space) == count, "the number of rows");
	must(H5Pset_vlen_mem_manager(transfer, arena_take, &payloads, arena_keep, NULL));
	for (hsize_t from = 0, n; from < count; from += n, payloads.used = 0) {
		hid_t batch = select_batch(space, from, count, &n);
		must(H5Dread(dataset, type, batch, space, transfer, rows));
		must(H5Sclose(batch));
		for (hsize_t i = 0; dump && i < n; i++)
			fwrite(rows[i].payload.p, 1, rows[i].payload.len, stdout);
	}
	must(H5Dclose(dataset));
	must(H5Fclose(file));
}

int main(int argc, char **argv) {
	if (argc == 2 && !strcmp(argv[1], "version"))
		return puts(H5_VERS_INFO) < 0;
	require(argc == 5, "usage: libhdf5 write|read|dump FILE ROWS SIZE");
	hsize_t count = strtoull(argv[3], NULL, 10);
	size_t size = strtoull(argv[4], NULL, 10);
	int dump = !strcmp(argv[1], "dump");
	row *rows = strcmp(argv[1], "write") ? NULL : take_rows(count, size);
	must(H5open());
	double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);
	if (rows)
		write_file(argv[2], rows, count);
	else
		read_file(argv[2], count, size, dump);
	if (!dump)
		printf("%.9f %.9f\n", seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu, seconds(CLOCK_MONOTONIC) - wall);
	return fflush(stdout) != 0;
}
