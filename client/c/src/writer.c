/* A writer is a queue that callers fill and a thread empties. The thread outlasts any outage: only callers give up. */

enum { URGENT_BYTES = 1 << 20, SPARES_LAST_MS = 1000, EXIT_POLL_MS = 2 };

/* How long an exit waits while every try fails. */
#ifndef TIDEMARK_EXIT_PATIENCE_MS
#define TIDEMARK_EXIT_PATIENCE_MS 5000
#endif

/* Stamps stay ahead of a clock that steps back, to keep their order. Beyond this the clock had leapt. */
static const int64_t max_stamp_lead_s = 24 * 3600;

struct tidemark_writer {
    struct sender sender;
    tidemark_writer *next; /* in the list of open writers */
    size_t buffer_bytes, urgent_bytes;
    int max_age_ms, retry_for_ms;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t work;  /* wakes the thread */
    pthread_cond_t news;  /* wakes the callers after each try */
    pthread_t thread;
    int running, closing;

    struct queue queue;
    uint64_t taken, durable; /* events, since the writer was opened */
    uint64_t wanted;         /* what durable must reach for all who wait */
    uint64_t owed;           /* what an exit waits for, which leaves out what other threads log meanwhile; or 0 */
    size_t sending_bytes;    /* of the queue's frames, those that the thread has taken */
    int64_t due_ms;          /* when the others are to be sent, however few */
    int64_t stamp_ns;        /* the last time that the writer gave an event */

    uint64_t tries;
    tidemark_status status; /* of the last try */
    tidemark_error cause;
    uint64_t expired; /* the events since the last flush that were too old for the story */
    tidemark_error expired_cause;
};

/* ---- The thread ---- */

/* Returns whether it was woken in time. */
static int await_work(tidemark_writer *w, int64_t deadline_ms) {
    const struct timespec deadline = {(time_t)(deadline_ms / 1000), (long)(deadline_ms % 1000 * 1000000)};
    return pthread_cond_timedwait(&w->work, &w->lock, &deadline) == 0;
}

/* Returns once there is something to send, or the writer is closing. */
static void await_batch(tidemark_writer *w) {
    queue *q = &w->queue;
    while (!w->closing) {
        if (q->bytes > 0) {
            if (q->bytes >= w->urgent_bytes || w->wanted > w->durable || monotonic_ms() >= w->due_ms) return;
            await_work(w, w->due_ms);
        } else if (!q->spares) {
            pthread_cond_wait(&w->work, &w->lock);
        } else if (!await_work(w, monotonic_ms() + SPARES_LAST_MS)) {
            free_spares(q);
        }
    }
}

static void record_try(tidemark_writer *w, const outgoing *batch, tidemark_status status) {
    const sender *s = &w->sender;
    w->tries++;
    w->status = report(status, &s->exchange.cause, &w->cause);
    if (!status) {
        for (size_t i = 0; i < batch->pages; i++) pop_page(&w->queue);
        w->sending_bytes = 0;
        w->durable += batch->events;
        if (s->expired && !w->expired) w->expired_cause = s->exchange.cause;
        w->expired += s->expired;
    }
    pthread_cond_broadcast(&w->news);
}

static void *send_all(void *writer) {
    tidemark_writer *w = (tidemark_writer *)writer;
    sender *s = &w->sender;
    pthread_mutex_lock(&w->lock);
    while (w->status != TIDEMARK_REFUSED) {
        if (s->failures == 0) {
            await_batch(w);
        } else {
            const int64_t resume_ms = monotonic_ms() + pause_after(&s->exchange, s->failures);
            while (!w->closing && await_work(w, resume_ms)) continue;
        }
        if (w->closing) break;
        const outgoing batch = take_batch(s, &w->queue);
        w->sending_bytes = batch.bytes;
        pthread_mutex_unlock(&w->lock);
        const tidemark_status status = send_batch(s, &batch);
        pthread_mutex_lock(&w->lock);
        record_try(w, &batch, status);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

static int is_closing(void *writer) {
    tidemark_writer *w = (tidemark_writer *)writer;
    pthread_mutex_lock(&w->lock);
    const int closing = w->closing;
    pthread_mutex_unlock(&w->lock);
    return closing;
}

/* The thread inherits a mask that leaves all signals to the program's own threads. */
static tidemark_status start_thread(tidemark_writer *w, tidemark_error *error) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int cause = pthread_create(&w->thread, NULL, send_all, w);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    w->running = !cause;
    return cause ? fail(error, TIDEMARK_UNAVAILABLE, "cannot start a thread: %s", strerror(cause)) : TIDEMARK_OK;
}

static void init_conditions(tidemark_writer *w) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&w->work, &monotonic);
    pthread_cond_init(&w->news, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/* ---- Forks and exits ---- */

static pthread_mutex_t writers_lock = PTHREAD_MUTEX_INITIALIZER;
static tidemark_writer *writers;

static void before_fork(void) {
    pthread_mutex_lock(&forks.lock);
    while (forks.calls > 0) pthread_cond_wait(&forks.over, &forks.lock);
    pthread_mutex_lock(&writers_lock);
    for (tidemark_writer *w = writers; w; w = w->next) pthread_mutex_lock(&w->lock);
}

static void after_fork(void) {
    for (tidemark_writer *w = writers; w; w = w->next) pthread_mutex_unlock(&w->lock);
    pthread_mutex_unlock(&writers_lock);
    pthread_mutex_unlock(&forks.lock);
}

/* The child's first event starts another thread. */
static void after_fork_in_child(void) {
    for (tidemark_writer *w = writers; w; w = w->next) {
        restart_sender(&w->sender);
        free_queue(&w->queue);
        init_conditions(w); /* whose waiters are gone */
        w->taken = w->durable = w->wanted = w->owed = w->expired = w->sending_bytes = 0;
        w->running = 0;
        if (w->status != TIDEMARK_REFUSED) w->status = TIDEMARK_OK;
    }
    after_fork();
}

/* Has the thread send so many events at once. */
static void want(tidemark_writer *w, uint64_t durable) {
    if (durable > w->wanted) w->wanted = durable;
    pthread_cond_signal(&w->work);
}

/* How the open writers stand at an exit. */
typedef struct backlog {
    uint64_t events; /* that are not known to be durable */
    int hopeful;     /* whether any writer may yet make one durable */
    int moving;      /* whether any such writer's last try has succeeded */
} backlog;

/* It waits for no lock, since a signal handler may have called exit while its thread held one. */
static backlog hurry_writers(void) {
    backlog b = {0, 1, 0};
    if (pthread_mutex_trylock(&writers_lock)) return b;
    b.hopeful = 0;
    for (tidemark_writer *w = writers; w; w = w->next) {
        if (pthread_mutex_trylock(&w->lock)) {
            b.hopeful = 1;
            continue;
        }
        if (!w->owed) w->owed = w->taken;
        want(w, w->owed);
        b.events += w->taken - w->durable;
        b.hopeful |= w->owed > w->durable && w->status != TIDEMARK_REFUSED;
        b.moving |= w->owed > w->durable && w->status == TIDEMARK_OK;
        pthread_mutex_unlock(&w->lock);
    }
    pthread_mutex_unlock(&writers_lock);
    return b;
}

/* The writers stay open, for destructors that run later. */
static void before_exit(void) {
    int64_t moved_ms = monotonic_ms();
    backlog b;
    while ((b = hurry_writers()).hopeful) {
        if (b.moving) moved_ms = monotonic_ms();
        else if (monotonic_ms() - moved_ms >= TIDEMARK_EXIT_PATIENCE_MS) break;
        sleep_ms(EXIT_POLL_MS);
    }
    if (b.events) fprintf(stderr, "tidemark: at exit, %" PRIu64 " events are not known to be durable\n", b.events);
}

static void watch_process(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    atexit(before_exit);
}

static void list_writer(tidemark_writer *w) {
    pthread_mutex_lock(&writers_lock);
    w->next = writers;
    writers = w;
    pthread_mutex_unlock(&writers_lock);
}

static void unlist_writer(tidemark_writer *w) {
    pthread_mutex_lock(&writers_lock);
    tidemark_writer **link = &writers;
    while (*link != w) link = &(*link)->next;
    *link = w->next;
    pthread_mutex_unlock(&writers_lock);
}

/* ---- Callers, with the lock held ---- */

static tidemark_status report_stall(const tidemark_writer *w, tidemark_error *error) {
    fail(error, w->status, "%.900s (the last %" PRIu64 " events are not known to be durable)", w->cause.text,
         w->taken - w->durable);
    if (error) error->code = w->cause.code;
    return w->status;
}

/* Waits until so many events are durable. It gives up with the first try that fails once retry_for_ms has passed. */
static tidemark_status await_durable(tidemark_writer *w, uint64_t durable, tidemark_error *error) {
    int64_t deadline_ms = monotonic_ms() + w->retry_for_ms;
    want(w, durable);
    while (w->durable < durable) {
        if (w->status == TIDEMARK_REFUSED) return report_stall(w, error);
        const uint64_t tries_before = w->tries, durable_before = w->durable;
        while (w->tries == tries_before) pthread_cond_wait(&w->news, &w->lock);
        if (w->durable > durable_before) deadline_ms = monotonic_ms() + w->retry_for_ms;
        else if (monotonic_ms() >= deadline_ms) return report_stall(w, error);
    }
    return TIDEMARK_OK;
}

static tidemark_status make_room(tidemark_writer *w, size_t frame_bytes, tidemark_error *error) {
    while (w->queue.bytes > 0 && w->queue.bytes + frame_bytes > w->buffer_bytes) {
        const tidemark_status status = await_durable(w, w->durable + 1, error);
        if (status) return status;
    }
    if (w->status == TIDEMARK_REFUSED) return report_stall(w, error);
    return w->running ? TIDEMARK_OK : start_thread(w, error);
}

static int64_t stamp(tidemark_writer *w) {
    const int64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (now_ns > w->stamp_ns || w->stamp_ns - now_ns > max_stamp_lead_s * second_ns) w->stamp_ns = now_ns;
    return w->stamp_ns;
}

static tidemark_status add_event(tidemark_writer *w, int64_t time_ns, const void *data, size_t size,
                                 tidemark_error *error) {
    if (size > MAX_EVENT_BYTES)
        return fail(error, TIDEMARK_INVALID, "the event has %zu bytes, and the limit is 16 MiB", size);
    if (!data && size > 0) return fail(error, TIDEMARK_INVALID, "the event's data is NULL");
    if (time_ns < 0) return fail(error, TIDEMARK_INVALID, "the event's time is before 1970");
    const tidemark_status status = make_room(w, FRAME_START_BYTES + size, error);
    if (status) return status;

    const size_t before = w->queue.bytes;
    if (!push_event(&w->queue, time_ns, data, size)) return no_memory(error);
    w->taken++;
    if (before == w->sending_bytes) w->due_ms = monotonic_ms() + w->max_age_ms;
    if (before == 0 || (before < w->urgent_bytes && w->queue.bytes >= w->urgent_bytes)) pthread_cond_signal(&w->work);
    return TIDEMARK_OK;
}

/* ---- The interface ---- */

static void free_writer(tidemark_writer *w) {
    pthread_mutex_lock(&w->lock);
    w->closing = 1;
    pthread_cond_signal(&w->work);
    pthread_mutex_unlock(&w->lock);
    if (w->running) pthread_join(w->thread, NULL);
    pthread_cond_destroy(&w->work);
    pthread_cond_destroy(&w->news);
    pthread_mutex_destroy(&w->lock);
    free_sender(&w->sender);
    free_queue(&w->queue);
    free(w);
}

tidemark_status tidemark_open(tidemark_writer **writer, const char *chronicle, const char *story,
                              const tidemark_options *options, tidemark_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *writer = NULL;
    tidemark_writer *w = (tidemark_writer *)calloc(1, sizeof *w);
    if (!w) return no_memory(error);
    pthread_mutex_init(&w->lock, NULL);
    init_conditions(w);

    exchange *x = &w->sender.exchange;
    tidemark_status status = report(open_sender(&w->sender, chronicle, story, options), &x->cause, error);
    x->connection.abandoned = is_closing;
    x->connection.owner = w;
    w->buffer_bytes = x->gateway.options.buffer_bytes;
    w->urgent_bytes = (size_t)least(URGENT_BYTES, (int64_t)w->buffer_bytes / 2);
    w->max_age_ms = x->gateway.options.max_age_ms;
    w->retry_for_ms = x->gateway.options.retry_for_ms;
    if (!status) status = start_thread(w, error);
    if (status) {
        free_writer(w);
        return status;
    }
    pthread_once(&once, watch_process);
    list_writer(w);
    *writer = w;
    return TIDEMARK_OK;
}

tidemark_status tidemark_log(tidemark_writer *w, const void *data, size_t size, tidemark_error *error) {
    pthread_mutex_lock(&w->lock);
    const tidemark_status status = add_event(w, stamp(w), data, size, error);
    pthread_mutex_unlock(&w->lock);
    return status;
}

tidemark_status tidemark_log_at(tidemark_writer *w, int64_t time_ns, const void *data, size_t size,
                                tidemark_error *error) {
    pthread_mutex_lock(&w->lock);
    const tidemark_status status = add_event(w, time_ns, data, size, error);
    pthread_mutex_unlock(&w->lock);
    return status;
}

tidemark_status tidemark_flush(tidemark_writer *w, tidemark_error *error) {
    pthread_mutex_lock(&w->lock);
    tidemark_status status = w->status == TIDEMARK_REFUSED ? report_stall(w, error) : await_durable(w, w->taken, error);
    if (!status && w->expired) {
        status = fail(error, TIDEMARK_EXPIRED, "%.900s (refused as too old: %" PRIu64 "; all other events are durable)",
                      w->expired_cause.text, w->expired);
        w->expired = 0;
    }
    pthread_mutex_unlock(&w->lock);
    return status;
}

tidemark_status tidemark_close(tidemark_writer *w, tidemark_error *error) {
    if (!w) return TIDEMARK_OK;
    const tidemark_status status = tidemark_flush(w, error);
    unlist_writer(w);
    free_writer(w);
    return status;
}
