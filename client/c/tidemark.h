/* Logs events to Tidemark from C99 or C++, through its HTTP gateway. Compile tidemark.c with your program; it needs
 * only POSIX.
 *
 * Threads: a writer is for one thread at a time. Writers share nothing, so give each thread its own, or hold a lock.
 * The library starts no thread, sets no signal handler and raises no SIGPIPE. No call is safe in a signal handler.
 *
 * Fork: parent and child may both go on with a writer, unless another thread was using it. What it had buffered is
 * the parent's to send.
 *
 * Exit: nothing is sent then, so close each writer.
 */
#ifndef TIDEMARK_H
#define TIDEMARK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tidemark_writer tidemark_writer;

typedef enum tidemark_status {
    TIDEMARK_OK = 0,
    TIDEMARK_INVALID,     /* an argument or a setting is wrong; the writer is as it was */
    TIDEMARK_UNAVAILABLE, /* no server, or no memory; the writer keeps its events, and may be tried again */
    TIDEMARK_REFUSED,     /* another try would not help, and all later calls on the writer fail the same way */
    TIDEMARK_EXPIRED,     /* some events were older than the story's retention; the rest are durable, and it goes on */
    TIDEMARK_RATE_LIMITED /* the story has stayed over a limit; the writer keeps its events, and may be tried again */
} tidemark_status;

/* A call that fails puts the cause and the next step here, unless it is given NULL. */
typedef struct tidemark_error {
    char text[1024];
} tidemark_error;

/* A member that is zero or NULL has its default. */
typedef struct tidemark_options {
    const char *url;     /* $TIDEMARK_URL, or else http://127.0.0.1:7601 */
    const char *token;   /* $TIDEMARK_TOKEN, or else the file tidemark/token in the user's config directory */
    int insecure;        /* whether to go beyond loopback, or through a proxy; $TIDEMARK_INSECURE, or else no */
    size_t buffer_bytes; /* 1 MiB, and at most 1 GiB; it grows only to hold one event that is larger */
    int max_age_ms;      /* 1,000: logging sends the buffer if its oldest event has waited so long */
    int timeout_ms;      /* 30,000: a try is given up once the server has been silent for so long */
    int retry_for_ms;    /* 60,000: a call begins no further try after so long */
} tidemark_options;

/* Opens a story, which is made if it is new. Options may be NULL, and no argument need outlast the call. It fails at
 * once if no server answers, and sets *writer to NULL on any failure. */
tidemark_status tidemark_open(tidemark_writer **writer, const char *chronicle, const char *story,
                              const tidemark_options *options, tidemark_error *error);

/* Buffers an event of any bytes, up to 16 MiB, with the present time. If the buffer is full it flushes first, and
 * does not take the event if that fails. If the buffer is old it tries once to send it, and an outage is no error. */
tidemark_status tidemark_log(tidemark_writer *writer, const void *data, size_t size, tidemark_error *error);

/* Is tidemark_log with a time of the caller's, in nanoseconds since 1970. */
tidemark_status tidemark_log_at(tidemark_writer *writer, int64_t time_ns, const void *data, size_t size,
                                tidemark_error *error);

/* Returns TIDEMARK_OK when every event that was taken is durable. However often one is sent, it is stored once.
 * Events that were too old for the story are reported here, once, as TIDEMARK_EXPIRED. */
tidemark_status tidemark_flush(tidemark_writer *writer, tidemark_error *error);

/* Flushes, and frees the writer even if that fails. The writer may be NULL. */
tidemark_status tidemark_close(tidemark_writer *writer, tidemark_error *error);

#ifdef __cplusplus
}
#endif

#endif
