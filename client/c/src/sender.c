/* Sends a writer's batches. They are one load under a random key, in which each event has its number and its time. So
 * an event that is sent twice has the same key twice, and the story keeps it once.
 *
 * A sender takes no lock: it belongs to the writer's thread, once that runs. */

/* A load has at most 2^32-1 events, so a batch that would begin beyond this one begins another load. */
#ifndef TIDEMARK_LAST_FIRST_LINE
#define TIDEMARK_LAST_FIRST_LINE (UINT32_C(1) << 31)
#endif

enum {
    MAX_BATCH_PAGES = 16,
    QUERY_BYTES = 128,
    /* A batch that has met a limit gets so many timeouts for its answer. A try that is given up counts against the rate
     * too. */
    RATE_LIMITED_PATIENCE = 20
};

/* The first pages of a queue. */
typedef struct outgoing {
    body_part parts[1 + MAX_BATCH_PAGES]; /* the header of the format, and then the pages */
    size_t pages, bytes;
    uint32_t events;
} outgoing;

typedef struct sender {
    struct exchange exchange;
    buffer path;
    size_t story_path_bytes; /* what all requests' paths begin with */
    uint64_t key[2];
    uint32_t first_line; /* the number of the next batch's first event in the load, or 0 before there is a load */
    int rate_limited;    /* whether that batch has met a limit */
    int failures;        /* since the last success */
    uint32_t expired;    /* how many events of the last batch were too old; the exchange's cause is the first one's */
} sender;

/* Chooses the next batch, and seals its pages. Retries leave the open page out, or an outage would fill the memory with
 * pages that are nearly empty. Under a limit, a batch is small so that its answer comes in time. */
static outgoing take_batch(const sender *s, queue *q) {
    static const char header[] = "tidemark frames 1\n";
    outgoing batch = {{{header, sizeof header - 1}}, 0, 0, 0};
    const size_t max_pages = s->rate_limited ? 1 : MAX_BATCH_PAGES;
    for (page *p = q->first; p && batch.pages < max_pages && batch.bytes < max_pages * PAGE_BYTES; p = p->next) {
        if (p == q->open && s->failures > 0) break;
        if (p == q->open) q->open = NULL;
        const body_part part = {bytes_of(p), p->used};
        batch.parts[++batch.pages] = part;
        batch.bytes += p->used;
        batch.events += p->events;
    }
    return batch;
}

/* Takes the status of a request, and succeeds only if its answer accounts for every event. */
static tidemark_status judge_append(sender *s, tidemark_status status, uint32_t events) {
    exchange *x = &s->exchange;
    const char *body = text_of(&x->body), *stored = json_member(body, "events");
    const int64_t expired = json_number(json_member(body, "expired"));
    if (status == TIDEMARK_REFUSED && x->status == 400 && expired > 0 && expired <= events &&
        json_number(stored) == events - expired) {
        s->expired = (uint32_t)expired;
        return TIDEMARK_OK;
    }
    /* The story was destroyed while the batch was on its way, and the next try makes it again. */
    if (status == TIDEMARK_REFUSED && events > 0 && x->cause.code == TIDEMARK_CODE_NOT_EXIST) return TIDEMARK_UNAVAILABLE;
    if (status || (stored && json_number(stored) == events)) return status;
    return fail(&x->cause, TIDEMARK_REFUSED, "%s answered %d, and did not acknowledge the events: %.200s",
                x->gateway.url, x->status, body);
}

static tidemark_status post_batch(sender *s, const outgoing *batch) {
    exchange *x = &s->exchange;
    if (s->first_line == 0 || s->first_line > TIDEMARK_LAST_FIRST_LINE) {
        const tidemark_status status = draw_random(s->key, &x->cause);
        if (status) return status;
        s->first_line = 1;
    }
    char query[QUERY_BYTES];
    snprintf(query, sizeof query, "/events?format=frames&id=%016" PRIx64 "%016" PRIx64 "&first_line=%" PRIu32, s->key[0],
             s->key[1], s->first_line);
    s->path.size = s->story_path_bytes;
    add_text(&s->path, query);
    const int64_t patience = s->rate_limited ? RATE_LIMITED_PATIENCE : 1;
    const request r = {"POST", &s->path, batch->parts, batch->pages ? 1 + batch->pages : 0,
                       patience * x->gateway.options.timeout_ms};
    return judge_append(s, fetch(x, &r), batch->events);
}

/* Tries once. */
static tidemark_status send_batch(sender *s, const outgoing *batch) {
    s->expired = 0;
    const tidemark_status status = post_batch(s, batch);
    forget_answer(&s->exchange);
    s->rate_limited = status == TIDEMARK_RATE_LIMITED || (status && s->rate_limited);
    s->failures = status ? s->failures + 1 : 0;
    if (!status) s->first_line += batch->events;
    return status;
}

/* Sends a batch without events, so that a wrong URL, token or name shows now. The sender must be freed even if this
 * fails. */
static tidemark_status open_sender(sender *s, const char *chronicle, const char *story, const tidemark_options *options) {
    exchange *x = &s->exchange;
    tidemark_status status = begin_exchange(x, options);
    if (!status) status = add_scope(&s->path, chronicle, story ? story : "", &x->cause);
    s->story_path_bytes = s->path.size;
    const char room[QUERY_BYTES] = ""; /* The path must never move again, since a fork may come at any moment. */
    add_bytes(&s->path, room, sizeof room);
    if (!status && s->path.failed) status = no_memory(&x->cause);
    if (status) return status;
    const outgoing nothing = {{{NULL, 0}}, 0, 0, 0};
    tries t = {0, 0};
    do status = send_batch(s, &nothing);
    while (try_again(x, &t, status));
    return status;
}

/* Begins another load in the child of a fork. The parent's thread may have been in the middle of a request, so what
 * that had allocated is left alone. */
static void restart_sender(sender *s) {
    const buffer none = {NULL, 0, 0, 0};
    exchange *x = &s->exchange;
    x->head = x->body = none;
    x->connection.fd = -1;
    x->connection.tls = NULL;
    s->first_line = 0;
    s->rate_limited = s->failures = 0;
}

static void free_sender(sender *s) {
    free_exchange(&s->exchange);
    free(s->path.bytes);
}
