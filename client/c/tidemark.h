/* Writes, replays and follows Tidemark's events from C99 or C++, through its HTTP gateway.
 *
 * Threads: any thread may use a writer, but none may do so during or after its close. A reader is for one thread at a
 * time. Each writer has a thread that sends its events, and that takes no signals. The library sets no signal handler
 * and raises no SIGPIPE. No call is safe in a signal handler.
 *
 * Fork: parent and child may both go on with a writer. What it had buffered is the parent's to send. A reader stays
 * the parent's.
 *
 * Exit: exit() waits for the events of writers that are still open, but only for five seconds once tries fail.
 * Only a flush or a close can tell you that they are durable.
 */
#ifndef TIDEMARK_H
#define TIDEMARK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tidemark_status {
    TIDEMARK_OK = 0,
    TIDEMARK_INVALID,      /* an argument or a setting is wrong; the writer is as it was */
    TIDEMARK_UNAVAILABLE,  /* no server, or no memory; a writer keeps its events, and the call may be tried again */
    TIDEMARK_REFUSED,      /* another try would not help; all later calls on a writer or reader fail the same way */
    TIDEMARK_EXPIRED,      /* some events were older than the story's retention; the rest are durable, and it goes on */
    TIDEMARK_RATE_LIMITED, /* the story has stayed over a limit; the writer keeps its events, and may be tried again */
    TIDEMARK_END,          /* a reader has given everything, and no acknowledged event is missing */
    TIDEMARK_INCOMPLETE    /* a reader has ended, and events may be missing */
} tidemark_status;

/* A call that fails fills this in, unless it is given NULL. */
typedef struct tidemark_error {
    char text[1024]; /* the cause and the next step */
    int code;        /* ChronoLog's number for the error, such as TIDEMARK_CODE_NOT_EXIST */
} tidemark_error;

enum {
    TIDEMARK_CODE_UNKNOWN = -1,
    TIDEMARK_CODE_INVALID_ARGUMENT = -2,
    TIDEMARK_CODE_NOT_EXIST = -3,
    TIDEMARK_CODE_ACQUIRED = -4,
    TIDEMARK_CODE_EXISTS = -6,
    TIDEMARK_CODE_NO_CONNECTION = -8,
    TIDEMARK_CODE_NOT_AUTHORIZED = -9,
    TIDEMARK_CODE_PARTIAL = -18,
    TIDEMARK_CODE_RATE_LIMITED = -206
};

/* Any call may be given NULL for its options. A member that is zero or NULL has its default. No argument of any call
 * need outlast it. */
typedef struct tidemark_options {
    const char *url;     /* $TIDEMARK_URL, or else 127.0.0.1:7601, by https if there is a CA and the build has TLS */
    const char *token;   /* $TIDEMARK_TOKEN, or else the file tidemark/token in the user's config directory */
    int insecure;        /* whether http may go beyond loopback, or through a proxy; $TIDEMARK_INSECURE, or else no */
    size_t buffer_bytes; /* 16 MiB, and at most 1 GiB; it grows only to hold one event that is larger */
    int max_age_ms;      /* 1,000: a writer sends its buffer when the oldest event has waited so long */
    int timeout_ms;      /* 30,000: a try is given up once the server has been silent for so long */
    int retry_for_ms;    /* 60,000: a call fails with the first try that does after so long without progress */
    const char *ca;      /* the file of the CA that https trusts; $TIDEMARK_CA, or else the system's */
} tidemark_options;

/* ---- Writing ---- */

typedef struct tidemark_writer tidemark_writer;

/* Opens a story, which is made if it is new. It fails at once if no server answers, and sets *writer to NULL on any
 * failure. */
tidemark_status tidemark_open(tidemark_writer **writer, const char *chronicle, const char *story,
                              const tidemark_options *options, tidemark_error *error);

/* Buffers an event of any bytes, up to 16 MiB, with the present time. It waits only if the buffer is full, and does not
 * take the event if it fails. */
tidemark_status tidemark_log(tidemark_writer *writer, const void *data, size_t size, tidemark_error *error);

/* Is tidemark_log with a time of the caller's, in nanoseconds since 1970. */
tidemark_status tidemark_log_at(tidemark_writer *writer, int64_t time_ns, const void *data, size_t size,
                                tidemark_error *error);

/* Returns TIDEMARK_OK when every event that was taken before is durable. However often one is sent, it is stored once.
 * Events that were too old for the story are reported here, once, as TIDEMARK_EXPIRED. */
tidemark_status tidemark_flush(tidemark_writer *writer, tidemark_error *error);

/* Flushes, and frees the writer even if that fails. The writer may be NULL. */
tidemark_status tidemark_close(tidemark_writer *writer, tidemark_error *error);

/* ---- Reading ---- */

/* Says which events to read. Every member but the chronicle may be NULL. */
typedef struct tidemark_query {
    const char *chronicle;
    const char *const *stories;    /* names, and then NULL; without them and a match, all stories are read */
    const char *match;             /* adds the stories whose names fit this pattern */
    const char *since, *until;     /* the range [since, until), in any form that --since takes, such as "15m" */
    const char *grep;              /* keeps the events in which this RE2 pattern is found */
    const char *const *parameters; /* others of an HTTP replay, unescaped, such as "n=10", and then NULL */
} tidemark_query;

/* An event's strings last until the next call on its reader. */
typedef struct tidemark_event {
    int64_t time_ns;
    uint64_t client;
    uint32_t index;
    int may_repeat; /* in a batch: whether an earlier batch may have had this event, which its key tells */
    const char *story;
    const char *data; /* size bytes, and then a NUL */
    size_t size;
} tidemark_event;

typedef struct tidemark_replay tidemark_replay;

/* Begins a replay, in the order of time, client and index. It sets *replay to NULL on any failure. */
tidemark_status tidemark_replay_open(tidemark_replay **replay, const tidemark_query *query,
                                     const tidemark_options *options, tidemark_error *error);

/* Gives the next event, or returns TIDEMARK_END or TIDEMARK_INCOMPLETE from now on. With TIDEMARK_END, error->text is
 * empty if the replay was a snapshot of each story, and otherwise says why it is degraded.
 * A search may be silent for long, so this waits for ever unless the options had a timeout_ms. */
tidemark_status tidemark_replay_next(tidemark_replay *replay, tidemark_event *event, tidemark_error *error);

/* Frees a replay, which may be NULL and need not have ended. */
void tidemark_replay_close(tidemark_replay *replay);

/* A program that stores the cursor together with what it has made of the events gets each event exactly once.
 * All of a batch lasts until the next call on its reader. */
typedef struct tidemark_batch {
    const tidemark_event *events;
    size_t count;        /* which may be 0 */
    const char *cursor;  /* the place after these events */
    int current;         /* whether nothing more was known to wait */
    int partial;         /* whether some events cannot be had just now; they come in a later batch */
    int lost;            /* whether the cursor has moved past events that are gone for good */
    const char *reasons; /* for those two, or else empty */
} tidemark_batch;

typedef struct tidemark_changes tidemark_changes;

/* Begins to read what has been acknowledged since a cursor, or with NULL or "" since the beginning. Late events and
 * new stories are included. With follow, the changes never end, and a batch comes at least every five seconds. */
tidemark_status tidemark_changes_open(tidemark_changes **changes, const tidemark_query *query, const char *cursor,
                                      int follow, const tidemark_options *options, tidemark_error *error);

/* Gives the next batch, and connects again by itself. After TIDEMARK_UNAVAILABLE it may be called again, and goes on
 * where it was. Without follow, it ends with TIDEMARK_END, or with TIDEMARK_INCOMPLETE if events were lost or are yet
 * to come. */
tidemark_status tidemark_changes_next(tidemark_changes *changes, tidemark_batch *batch, tidemark_error *error);

/* Frees a reader of changes, which may be NULL. */
void tidemark_changes_close(tidemark_changes *changes);

/* ---- Chronicles and stories ---- */

/* Makes a story, with its chronicle if need be, or for a NULL story only the chronicle. It is no error if the name
 * exists already. Unless created is NULL, it is set to whether the name was new. */
tidemark_status tidemark_create(const char *chronicle, const char *story, int *created,
                                const tidemark_options *options, tidemark_error *error);

/* Deletes a story with all its events, or for a NULL story the whole chronicle. Without force, it is refused with
 * TIDEMARK_CODE_ACQUIRED while a client has acquired one of the stories. A writer of this library acquires its story
 * only while it sends. */
tidemark_status tidemark_destroy(const char *chronicle, const char *story, int force, const tidemark_options *options,
                                 tidemark_error *error);

/* Sets *names to a chronicle's stories, or for NULL to the chronicles: sorted, and then NULL. Free it with free(). */
tidemark_status tidemark_list(const char *chronicle, char ***names, const tidemark_options *options,
                              tidemark_error *error);

/* Sets one of a chronicle's attributes, which are notes for its users. A NULL or empty value removes it. */
tidemark_status tidemark_set_attribute(const char *chronicle, const char *key, const char *value,
                                       const tidemark_options *options, tidemark_error *error);

/* Sets *value to that of an attribute, or to NULL if the chronicle has no such attribute. Free it with free(). */
tidemark_status tidemark_get_attribute(const char *chronicle, const char *key, char **value,
                                       const tidemark_options *options, tidemark_error *error);

#ifdef __cplusplus
}
#endif

#endif
