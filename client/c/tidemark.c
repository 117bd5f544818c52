/* A writer is one load under a random key, and numbers its lines. Each line carries its time, so one that is sent
 * twice has the same key twice, and the story keeps it once.
 *
 * Each batch is an HTTP/1.0 request on a connection of its own. So an answer is never chunked, and between calls a
 * writer has no socket to go stale, to be shared by a fork, or to tie up the gateway for a job of 10,000 ranks.
 *
 * Anybody on a shared machine may have bound the gateway's port. So on each connection the listener must first prove
 * that it knows the token already. docs/internals/wire.md has the protocol. */
#if !defined(_POSIX_C_SOURCE) && !defined(_XOPEN_SOURCE)
#define _POSIX_C_SOURCE 200809L
#endif

#include "tidemark.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* A load has at most 2^32-1 lines, so a batch that would begin beyond this one begins another load. */
#ifndef TIDEMARK_LAST_FIRST_LINE
#define TIDEMARK_LAST_FIRST_LINE (UINT32_C(1) << 31)
#endif

#ifdef __GNUC__
#define LIKE_PRINTF(pattern, first) __attribute__((format(printf, pattern, first)))
#else
#define LIKE_PRINTF(pattern, first)
#endif

enum {
    MAX_EVENT_BYTES = 16 << 20,
    MAX_BUFFER_BYTES = 1 << 30,
    MAX_NAME_BYTES = 255,
    MAX_URL_BYTES = 511,
    MAX_TOKEN_BYTES = 1023,
    MAX_PATH_BYTES = MAX_URL_BYTES + 2 * 3 * MAX_NAME_BYTES + 64,
    MAX_HEAD_BYTES = MAX_PATH_BYTES + MAX_URL_BYTES + MAX_TOKEN_BYTES + 512,
    MAX_ANSWER_BYTES = 4095,
    MAX_SIGNED_BYTES = 511,
    BLOCK_BYTES = 64,
    DIGEST_BYTES = 32,
    DIGEST_DIGITS = 2 * DIGEST_BYTES,
    FIRST_PAUSE_MS = 50,
    MAX_PAUSE_MS = 2000,
    MAX_RETRY_AFTER_S = 30,
    RATE_LIMITED_CODE = -206,
    /* Lines that have met a limit get so many timeouts for their answer. A try that is given up counts against the
     * rate too. */
    RATE_LIMITED_PATIENCE = 20
};

static const int64_t second_ns = 1000000000;
/* Stamps stay ahead of a clock that steps back, to keep their order. Beyond this the clock had leapt. */
static const int64_t max_stamp_lead_s = 24 * 3600;

struct tidemark_writer {
    tidemark_options options; /* with defaults filled in, and without its strings */
    char authority[MAX_URL_BYTES + 1], host[MAX_URL_BYTES + 1], port[6];
    char path[MAX_PATH_BYTES + 1], token[MAX_TOKEN_BYTES + 1];
    int prefix_size; /* of the URL's own part of the path */

    pid_t pid; /* of the process whose load this is */
    uint64_t key[2];
    uint32_t first_line; /* the number of the buffer's first line in the load */
    unsigned jitter;

    char *buffer; /* the lines that are not known to be durable */
    size_t used, capacity;
    uint32_t lines;
    int64_t due_ms;   /* when logging next tries to send them */
    int64_t stamp_ns; /* the last time that the writer gave an event */

    uint64_t expired;         /* the events since the last flush that were too old for the story */
    char expired_cause[512]; /* of the first */

    int answered; /* whether the server ever has */
    int refused;
    int rate_limited;     /* whether the buffer's lines have met a limit */
    int retry_after_ms;   /* as the last answer asked */
    tidemark_error cause; /* of the last failure */
};

LIKE_PRINTF(3, 4) static tidemark_status fail(tidemark_error *error, tidemark_status status, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->text, sizeof error->text, format, arguments);
        va_end(arguments);
    }
    return status;
}

static int64_t clock_ns(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return (int64_t)now.tv_sec * second_ns + now.tv_nsec;
}

static int64_t monotonic_ms(void) { return clock_ns(CLOCK_MONOTONIC) / 1000000; }

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

/* Waits for events on a socket, or with -1 just waits, through any signals. It returns them, or 0 and sets errno. */
static int await(int fd, short events, int64_t wait_ms) {
    const int64_t deadline_ms = monotonic_ms() + wait_ms;
    struct pollfd watched = {fd, events, 0};
    while (wait_ms > 0) {
        const int ready = poll(&watched, 1, (int)wait_ms);
        if (ready > 0) return watched.revents;
        if (ready < 0 && errno != EINTR) return 0;
        wait_ms = deadline_ms - monotonic_ms();
    }
    errno = ETIMEDOUT;
    return 0;
}

/* ---- Settings ---- */

static const char *setting(const char *given, const char *variable, const char *otherwise) {
    const char *value = given && *given ? given : getenv(variable);
    return value && *value ? value : otherwise;
}

/* Copies text without the white space round it, and returns whether it fits. */
static int copy_trimmed(char *to, size_t capacity, const char *text) {
    size_t size = strlen(text += strspn(text, " \t\r\n"));
    while (size > 0 && strchr(" \t\r\n", text[size - 1])) size--;
    return size < capacity && snprintf(to, capacity, "%.*s", (int)size, text) >= 0;
}

static int has_control(const char *text) {
    while ((unsigned char)*text >= ' ' && *text != 0x7f) text++;
    return *text != '\0';
}

static tidemark_status set_options(tidemark_writer *w, const tidemark_options *given) {
    tidemark_options *o = &w->options;
    const char *insecure = setting(NULL, "TIDEMARK_INSECURE", "0");
    if (given->buffer_bytes > MAX_BUFFER_BYTES || given->max_age_ms < 0 || given->timeout_ms < 0 ||
        given->retry_for_ms < 0)
        return fail(&w->cause, TIDEMARK_INVALID, "an option is negative, or buffer_bytes is above 1 GiB");
    o->buffer_bytes = given->buffer_bytes ? given->buffer_bytes : 1 << 20;
    o->max_age_ms = given->max_age_ms ? given->max_age_ms : 1000;
    o->timeout_ms = given->timeout_ms ? given->timeout_ms : 30000;
    o->retry_for_ms = given->retry_for_ms ? given->retry_for_ms : 60000;
    o->insecure = given->insecure || !strcmp(insecure, "1") || !strcasecmp(insecure, "t") ||
                  !strcasecmp(insecure, "true");
    if (!o->insecure && strcmp(insecure, "0") && strcasecmp(insecure, "f") && strcasecmp(insecure, "false"))
        return fail(&w->cause, TIDEMARK_INVALID, "TIDEMARK_INSECURE is \"%s\", and must be 1 or 0", insecure);
    return TIDEMARK_OK;
}

/* Takes the URL apart, and leaves its own path in w->path. */
static tidemark_status set_url(tidemark_writer *w, const char *given) {
    char url[MAX_URL_BYTES + 1] = "";
    int good = copy_trimmed(url, sizeof url, setting(given, "TIDEMARK_URL", "http://127.0.0.1:7601"));
    if (!strncasecmp(url, "https://", 8))
        return fail(&w->cause, TIDEMARK_INVALID,
                    "the C client has no TLS; run a tunnel on this host, and set TIDEMARK_URL to that");
    good = good && !strncasecmp(url, "http://", 7) && !has_control(url) && !strpbrk(url, " @?#");

    const char *authority = url + 7, *path = authority + strcspn(authority, "/");
    const int bracketed = *authority == '[';
    const char *host = authority + bracketed, *host_end = host + strcspn(host, bracketed ? "]/" : ":/");
    const char *port = host_end + (*host_end == ']');
    good = good && host < host_end && bracketed == (*host_end == ']') && (port == path || *port++ == ':');
    if (!good || port + strspn(port, "0123456789") != path || path - port > 5 || atol(port) > 65535)
        return fail(&w->cause, TIDEMARK_INVALID, "the URL must be like http://HOST:7601; check TIDEMARK_URL");

    size_t path_size = strlen(path);
    while (path_size > 0 && path[path_size - 1] == '/') path_size--;
    memcpy(w->path, path, path_size);
    w->prefix_size = (int)path_size;
    memcpy(w->authority, authority, (size_t)(path - authority));
    memcpy(w->host, host, (size_t)(host_end - host));
    memcpy(w->port, port < path ? port : "80", port < path ? (size_t)(path - port) : 2);
    return TIDEMARK_OK;
}

/* Appends a name, percent-encoded. Dots are too, as "." and ".." are names. */
static tidemark_status add_to_path(tidemark_writer *w, const char *before, const char *name, const char *after) {
    if (!name || !*name || strlen(name) > MAX_NAME_BYTES)
        return fail(&w->cause, TIDEMARK_INVALID, "the name of a chronicle or story must have 1 to 255 bytes");
    char *end = stpcpy(w->path + strlen(w->path), before);
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        end += snprintf(end, 4, *c < 0x80 && isalnum(*c) ? "%c" : "%%%02X", *c);
    stpcpy(end, after);
    return TIDEMARK_OK;
}

/* Reads at most so much of a file. It returns how much, or -1 and sets errno. */
static ssize_t read_file(const char *path, void *content, size_t size) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return -1;
    ssize_t got;
    do got = read(fd, content, size);
    while (got < 0 && errno == EINTR);
    const int cause = errno;
    close(fd);
    errno = cause;
    return got;
}

static tidemark_status draw_random(tidemark_writer *w, uint64_t words[2]) {
    if (read_file("/dev/urandom", words, 2 * sizeof *words) == (ssize_t)(2 * sizeof *words)) return TIDEMARK_OK;
    return fail(&w->cause, TIDEMARK_UNAVAILABLE, "cannot read /dev/urandom: %s", strerror(errno));
}

/* Returns whether the user has a config directory. */
static int token_path(char *path, size_t capacity) {
#ifdef __APPLE__
    const char *config = NULL, *in_home = "/Library/Application Support";
#else
    const char *config = setting(NULL, "XDG_CONFIG_HOME", NULL), *in_home = "/.config";
#endif
    const char *root = setting(config, "HOME", NULL);
    return root && snprintf(path, capacity, "%s%s/tidemark/token", root, config ? "" : in_home) < (int)capacity;
}

static tidemark_status set_token(tidemark_writer *w, const char *given) {
    char path[4096], content[2 * MAX_TOKEN_BYTES] = "";
    int fits = copy_trimmed(w->token, sizeof w->token, setting(given, "TIDEMARK_TOKEN", ""));
    if (fits && !*w->token && token_path(path, sizeof path)) {
        if (read_file(path, content, sizeof content - 1) < 0 && errno != ENOENT)
            return fail(&w->cause, TIDEMARK_INVALID, "cannot read the token in %s: %s", path, strerror(errno));
        fits = copy_trimmed(w->token, sizeof w->token, content);
    }
    if (!fits || has_control(w->token))
        return fail(&w->cause, TIDEMARK_INVALID,
                    "the token is too long, or has a line break or another control character; "
                    "check TIDEMARK_TOKEN or its file");
    return TIDEMARK_OK;
}

/* ---- HMAC-SHA-256, by FIPS 180-4 and RFC 2104 ---- */

static uint32_t rotated(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

static void hash_block(uint32_t state[8], const unsigned char *block) {
    static const uint32_t k[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
    uint32_t w[64] = {0}, v[8];
    for (int i = 0; i < BLOCK_BYTES; i++) w[i / 4] = w[i / 4] << 8 | block[i];
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + (rotated(w[i - 15], 7) ^ rotated(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
               (rotated(w[i - 2], 17) ^ rotated(w[i - 2], 19) ^ w[i - 2] >> 10);
    memcpy(v, state, sizeof v);
    for (int i = 0; i < 64; i++) {
        const uint32_t a = v[0], e = v[4];
        const uint32_t choice = (e & v[5]) ^ (~e & v[6]), majority = (a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]);
        const uint32_t sum = v[7] + (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25)) + choice + k[i] + w[i];
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += sum;
        v[0] = sum + (rotated(a, 2) ^ rotated(a, 13) ^ rotated(a, 22)) + majority;
    }
    for (int i = 0; i < 8; i++) state[i] += v[i];
}

/* The digest may overlap the bytes. */
static void sha256(unsigned char *digest, const unsigned char *bytes, size_t size) {
    uint32_t state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                         0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    unsigned char last[2 * BLOCK_BYTES] = {0};
    const size_t rest = size % BLOCK_BYTES, last_size = rest + 1 + 8 <= BLOCK_BYTES ? BLOCK_BYTES : 2 * BLOCK_BYTES;
    for (size_t at = 0; at < size - rest; at += BLOCK_BYTES) hash_block(state, bytes + at);
    memcpy(last, bytes + size - rest, rest);
    last[rest] = 0x80;
    for (size_t i = 0; i < 8; i++) last[last_size - 1 - i] = (unsigned char)((uint64_t)size * 8 >> 8 * i);
    for (size_t at = 0; at < last_size; at += BLOCK_BYTES) hash_block(state, last + at);
    for (int i = 0; i < DIGEST_BYTES; i++) digest[i] = (unsigned char)(state[i / 4] >> (24 - 8 * (i % 4)));
}

/* A signature, as text in hex. */
typedef struct signature {
    char digits[DIGEST_DIGITS + 1];
} signature;

LIKE_PRINTF(2, 3) static signature sign(const char *token, const char *format, ...) {
    unsigned char key[BLOCK_BYTES] = {0}, padded[BLOCK_BYTES + MAX_SIGNED_BYTES + 1];
    unsigned char *const text = padded + BLOCK_BYTES;
    if (strlen(token) > BLOCK_BYTES)
        sha256(key, (const unsigned char *)token, strlen(token));
    else
        memcpy(key, token, strlen(token));

    va_list arguments;
    va_start(arguments, format);
    vsnprintf((char *)text, MAX_SIGNED_BYTES + 1, format, arguments);
    va_end(arguments);
    for (int i = 0; i < BLOCK_BYTES; i++) padded[i] = key[i] ^ 0x36;
    sha256(text, padded, BLOCK_BYTES + strlen((const char *)text));
    for (int i = 0; i < BLOCK_BYTES; i++) padded[i] = key[i] ^ 0x5c;
    sha256(text, padded, BLOCK_BYTES + DIGEST_BYTES);

    signature result;
    for (int i = 0; i < DIGEST_BYTES; i++) snprintf(result.digits + 2 * i, 3, "%02x", text[i]);
    return result;
}

/* ---- The two ends of a connection ---- */

typedef struct socket_end {
    char ip[INET6_ADDRSTRLEN];
    unsigned port;
    char listed[16]; /* how it ends in Linux's tables of sockets; an IPv4 address ends alike in both */
} socket_end;

/* Asks getsockname or getpeername. On a failure the end is nobody's. */
static socket_end end_of(int fd, int far) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
    socklen_t size = sizeof address;
    socket_end end = {"", 0, "-"};
    if (far ? getpeername(fd, &address.any, &size) : getsockname(fd, &address.any, &size)) return end;
    const int v6 = address.any.sa_family == AF_INET6;
    uint32_t last_word = address.v4.sin_addr.s_addr;
    if (v6) memcpy(&last_word, address.v6.sin6_addr.s6_addr + 12, sizeof last_word);
    inet_ntop(address.any.sa_family, v6 ? (void *)&address.v6.sin6_addr : (void *)&last_word, end.ip, sizeof end.ip);
    end.port = ntohs(v6 ? address.v6.sin6_port : address.v4.sin_port);
    snprintf(end.listed, sizeof end.listed, "%08" PRIX32 ":%04X", last_word, end.port & 0xffff);
    return end;
}

/* Names a connection. Its two ends come to the same place only if nothing relays between them. */
static signature place_of(const char *token, int fd) {
    const socket_end near = end_of(fd, 0), far = end_of(fd, 1);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    return sign(token, "tidemark place %s %s %u %s %u", host, far.ip, far.port, near.ip, near.port);
}

static int ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* Returns whether a table has the far end as this user's or root's. A socket that is closed is listed as root's. */
static int lists_as_own(const char *path, int fd) {
    const socket_end near = end_of(fd, 0), far = end_of(fd, 1);
    const unsigned established = 1;
    FILE *table = fopen(path, "re");
    char line[256], local[64], remote[64];
    unsigned state;
    unsigned long uid, inode;
    int own = 0;
    while (table && !own && fgets(line, sizeof line, table))
        own = sscanf(line, "%*s %63s %63s %x %*s %*s %*s %lu %*s %lu", local, remote, &state, &uid, &inode) == 5 &&
              ends_with(local, far.listed) && ends_with(remote, near.listed) && state == established && inode != 0 &&
              (uid == 0 || uid == geteuid());
    if (table) fclose(table);
    return own;
}

/* Returns whether the kernel says that the listener is this user's or root's, who have the token anyway. */
static int is_own_listener(int fd) { return lists_as_own("/proc/net/tcp", fd) || lists_as_own("/proc/net/tcp6", fd); }

/* ---- One request ---- */

static int is_loopback(const struct addrinfo *address) {
    const void *socket_address = address->ai_addr;
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)socket_address)->sin6_addr);
    return address->ai_family == AF_INET &&
           ntohl(((const struct sockaddr_in *)socket_address)->sin_addr.s_addr) >> 24 == 127;
}

/* Connects a new socket, and makes it non-blocking. It returns 0 or an errno. */
static int connect_socket(int fd, const struct addrinfo *address, int timeout_ms) {
    const int on = 1;
    int cause = 0;
    socklen_t size = sizeof cause;
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) || fcntl(fd, F_SETFL, O_NONBLOCK) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        (connect(fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS && errno != EINTR) ||
        !await(fd, POLLOUT, timeout_ms) || getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &size))
        return errno;
    return cause;
}

static tidemark_status no_answer(tidemark_writer *w, const char *cause) {
    return fail(&w->cause, TIDEMARK_UNAVAILABLE,
                "no answer from http://%s: %s; check that the server runs, and that TIDEMARK_URL has its --http port",
                w->authority, cause);
}

static tidemark_status dial(tidemark_writer *w, int *fd) {
    struct addrinfo hints, *addresses;
    memset(&hints, 0, sizeof hints);
    hints.ai_socktype = SOCK_STREAM;
    const int unresolved = getaddrinfo(w->host, w->port, &hints, &addresses);
    if (unresolved) return no_answer(w, gai_strerror(unresolved));

    int cause = -1; /* until an address has been tried */
    for (const struct addrinfo *a = addresses; a && cause; a = a->ai_next) {
        if (!w->options.insecure && !is_loopback(a)) continue;
        *fd = socket(a->ai_family, a->ai_socktype, a->ai_protocol);
        cause = *fd < 0 ? errno : connect_socket(*fd, a, w->options.timeout_ms);
        if (cause && *fd >= 0) close(*fd);
    }
    freeaddrinfo(addresses);
    if (cause < 0)
        return fail(&w->cause, TIDEMARK_REFUSED,
                    "http://%s is not loopback, and the connection would not be encrypted; "
                    "run a tunnel on this host, or set TIDEMARK_INSECURE=1",
                    w->authority);
    return cause ? no_answer(w, strerror(cause)) : TIDEMARK_OK;
}

static int must_wait(void) { return errno == EAGAIN || errno == EINTR; }

/* Returns 0 or an errno. A refusal may come early, and the server is then told not to wait for the rest. */
static int send_all(int fd, const char *bytes, size_t size, int timeout_ms) {
    while (size > 0) {
        const int ready = await(fd, POLLIN | POLLOUT, timeout_ms);
        if (!ready) return errno;
        if (ready != POLLOUT) break;
        const ssize_t sent = send(fd, bytes, size, MSG_NOSIGNAL);
        if (sent < 0 && !must_wait()) break; /* reading will tell why */
        if (sent > 0) bytes += sent, size -= (size_t)sent;
    }
    if (size > 0) shutdown(fd, SHUT_WR);
    return 0;
}

/* Adds to a zeroed answer until the connection ends, or a marker comes if there is one. It returns 0 or an errno. */
static int receive(int fd, char *answer, const char *marker, int timeout_ms) {
    for (size_t size = strlen(answer); size < MAX_ANSWER_BYTES && !(marker && strstr(answer, marker));) {
        if (!await(fd, POLLIN, timeout_ms)) return errno;
        const ssize_t got = recv(fd, answer + size, MAX_ANSWER_BYTES - size, 0);
        if (got == 0) break;
        if (got < 0 && !must_wait()) return errno;
        if (got > 0) size += (size_t)got;
    }
    return 0;
}

/* Returns what follows the first occurrence of a marker, or NULL. */
static const char *after(const char *text, const char *marker) {
    const char *found = strstr(text, marker);
    return found ? found + strlen(marker) : NULL;
}

/* Copies the error in a JSON body, or else the start of the body, with a space for each control character. It prefers
 * the bare cause, since the error adds advice for those who send requests themselves. */
static void describe(char *to, size_t capacity, const char *body) {
    const char *cause = after(body, "\"cause\":\""), *json = cause ? cause : after(body, "\"error\":\"");
    const char *end = to + (json ? capacity - 1 : 200);
    for (const char *c = json ? json : body; *c && to < end && !(json && *c == '"'); c++) {
        unsigned code = (unsigned char)*c;
        int length = 0;
        if (json && *c == '\\' && c[1] && strchr("\"\\", c[1]))
            code = (unsigned char)*++c;
        else if (json && sscanf(c, "\\u00%2x%n", &code, &length) == 1)
            c += length - 1;
        *to++ = code < ' ' || code == 0x7f ? ' ' : (char)code;
    }
    *to = '\0';
}

static int is_unfinished(const char *json) { return !*json || (*json == '{' && !strchr(json, '}')); }

/* Returns an answer's status, or 0 unless it has a whole head. */
static int status_of(const char *answer) {
    int status = 0;
    return strstr(answer, "\r\n\r\n") && sscanf(answer, "HTTP/1.%*1d %3d", &status) == 1 ? status : 0;
}

static int is_busy(int status) { return status == 408 || status == 429 || (502 <= status && status <= 504); }

/* Says what an answer means, which an errno may have cut short. */
static tidemark_status judge(tidemark_writer *w, const char *answer, int cause) {
    const char *body = after(answer, "\r\n\r\n");
    const int status = status_of(answer);
    if (!status || (status == 200 && is_unfinished(body)))
        return no_answer(w, cause ? strerror(cause) : "the connection ended without a whole one in HTTP");
    w->answered = 1;

    const char *events = after(body, "\"events\":"), *retry_after = after(answer, "\r\nRetry-After: ");
    if (status == 200 && events && strtoul(events, NULL, 10) == w->lines) return TIDEMARK_OK;
    const char *expired = after(body, "\"expired\":");
    if (status == 400 && events && expired && strtoul(events, NULL, 10) + strtoul(expired, NULL, 10) == w->lines) {
        if (!w->expired) describe(w->expired_cause, sizeof w->expired_cause, body);
        w->expired += strtoul(expired, NULL, 10);
        return TIDEMARK_OK;
    }
    const long seconds = retry_after ? strtol(retry_after, NULL, 10) : 0;
    if (seconds > 0) w->retry_after_ms = 1000 * (int)least(seconds, MAX_RETRY_AFTER_S);

    char text[640];
    describe(text, sizeof text, body);
    const char *code = after(body, "\"code\":");
    const int rate_limited = code && strtol(code, NULL, 10) == RATE_LIMITED_CODE;
    const tidemark_status passing = rate_limited ? TIDEMARK_RATE_LIMITED : TIDEMARK_UNAVAILABLE;
    return fail(&w->cause, is_busy(status) ? passing : TIDEMARK_REFUSED, "http://%s answered %d%s: %s",
                w->authority, status, status == 200 ? ", and did not acknowledge the events" : "", text);
}

/* A gateway that has had the port may get it back from whoever has it now, so the writer keeps its events. */
static tidemark_status unproved(tidemark_writer *w, const char *why, int may_trust) {
    return fail(&w->cause, w->answered ? TIDEMARK_UNAVAILABLE : TIDEMARK_REFUSED,
                "http://%s has not proved that it is the gateway, so it gets no token: %s; "
                "check that TIDEMARK_URL has your own server's --http port%s",
                w->authority, why, may_trust ? ", or if you trust this one set TIDEMARK_INSECURE=1" : "");
}

/* Copies a header's value, up to the length of a signature. */
static signature header_in(const char *answer, const char *marker) {
    const char *value = after(answer, marker);
    signature copy = {""};
    if (value) memcpy(copy.digits, value, (size_t)least((int64_t)strcspn(value, "\r"), DIGEST_DIGITS));
    return copy;
}

static int same(signature a, signature b) {
    int difference = 0;
    for (int i = 0; i < DIGEST_DIGITS; i++) difference |= a.digits[i] ^ b.digits[i];
    return !difference;
}

static tidemark_status judge_proof(tidemark_writer *w, int fd, const char *nonce, const char *answer,
                                   int *wants_token) {
    const signature place = header_in(answer, "\r\nTidemark-Place: ");
    const signature proof = header_in(answer, "\r\nTidemark-Proof: ");
    if (status_of(answer) == 401) return unproved(w, "it does not know the token; check TIDEMARK_TOKEN", 0);
    if (!strcmp(proof.digits, "none")) {
        if (w->options.insecure || is_own_listener(fd)) return TIDEMARK_OK;
        return unproved(w, "it admits anybody, and may be another user's", 1);
    }
    if (!same(proof, sign(w->token, "tidemark gateway %s %s", nonce, place.digits)))
        return unproved(w, "it is another program, or a gateway of an earlier release, which must be upgraded", 0);
    *wants_token = same(place, place_of(w->token, fd)) || w->options.insecure ||
                   (!strcmp(place.digits, "tls") && is_own_listener(fd));
    return *wants_token ? TIDEMARK_OK : unproved(w, "it relays to a gateway elsewhere", 1);
}

/* Fails unless the listener may be sent a request. It sets wants_token unless that is a gateway without tokens. */
static tidemark_status demand_proof(tidemark_writer *w, int fd, int *wants_token) {
    char head[MAX_HEAD_BYTES], answer[MAX_ANSWER_BYTES + 1] = "", number[21] = "0", nonce[33];
    uint64_t random[2];
    const tidemark_status status = draw_random(w, random);
    if (status) return status;
    snprintf(nonce, sizeof nonce, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    sscanf(w->token, "tidemark_%20[0123456789]", number);
    const signature challenge = sign(w->token, "tidemark challenge %s", nonce);
    snprintf(head, sizeof head,
             "GET %.*s/v1/proof HTTP/1.0\r\n"
             "Host: %s\r\n"
             "Connection: keep-alive\r\n"
             "Tidemark-Challenge: %s %s %s\r\n\r\n",
             w->prefix_size, w->path, w->authority, number, nonce, challenge.digits);
    int cause = send_all(fd, head, strlen(head), w->options.timeout_ms);
    if (!cause) cause = receive(fd, answer, "\r\n\r\n", w->options.timeout_ms);
    const int answered = status_of(answer);
    if (answered && answered != 403 && !is_busy(answered)) return judge_proof(w, fd, nonce, answer, wants_token);
    if (!cause) cause = receive(fd, answer, "}", w->options.timeout_ms);
    return judge(w, answer, cause);
}

static tidemark_status send_lines(tidemark_writer *w, int fd, const char *token) {
    char head[MAX_HEAD_BYTES], answer[MAX_ANSWER_BYTES + 1] = "";
    snprintf(head, sizeof head,
             "POST %s?format=events&first_line=%" PRIu32 " HTTP/1.0\r\n"
             "Host: %s\r\n"
             "Authorization: Bearer %s\r\n"
             "Idempotency-Key: %016" PRIx64 "%016" PRIx64 "\r\n"
             "Content-Length: %zu\r\n\r\n",
             w->path, w->first_line, w->authority, token, w->key[0], w->key[1], w->used);
    const int64_t patience = w->rate_limited ? RATE_LIMITED_PATIENCE : 1;
    const int timeout_ms = (int)least(patience * w->options.timeout_ms, INT32_MAX);
    int cause = send_all(fd, head, strlen(head), timeout_ms);
    if (!cause) cause = send_all(fd, w->buffer, w->used, timeout_ms);
    if (!cause) cause = receive(fd, answer, NULL, timeout_ms);
    return judge(w, answer, cause);
}

static tidemark_status post(tidemark_writer *w) {
    int fd = -1, wants_token = 0;
    w->retry_after_ms = 0;
    tidemark_status status = dial(w, &fd);
    if (status) return status;
    if (*w->token) status = demand_proof(w, fd, &wants_token);
    if (!status) status = send_lines(w, fd, wants_token ? w->token : "");
    close(fd);
    return status;
}

/* ---- The buffer ---- */

/* Begins an empty load, unless this process has one. After a fork the buffer is the parent's to send. */
static tidemark_status own_load(tidemark_writer *w) {
    const pid_t pid = getpid();
    if (w->pid == pid) return TIDEMARK_OK;
    w->expired = w->used = w->lines = 0;
    const tidemark_status status = draw_random(w, w->key);
    if (status) return status;
    w->pid = pid;
    w->first_line = 1;
    w->jitter = (unsigned)w->key[0];
    return TIDEMARK_OK;
}

static tidemark_status ready(tidemark_writer *w) { return w->refused ? TIDEMARK_REFUSED : own_load(w); }

static tidemark_status send_once(tidemark_writer *w) {
    const tidemark_status status = post(w);
    w->refused = status == TIDEMARK_REFUSED;
    w->rate_limited = status == TIDEMARK_RATE_LIMITED || (status && w->rate_limited);
    if (status) return status;
    w->first_line += w->lines;
    w->used = w->lines = 0;
    if (w->first_line > TIDEMARK_LAST_FIRST_LINE) w->key[1]++, w->first_line = 1;
    return TIDEMARK_OK;
}

static int may_pass(tidemark_status status) {
    return status == TIDEMARK_UNAVAILABLE || status == TIDEMARK_RATE_LIMITED;
}

static tidemark_status send_patiently(tidemark_writer *w) {
    const int64_t deadline_ms = monotonic_ms() + w->options.retry_for_ms;
    for (int64_t pause_ms = FIRST_PAUSE_MS;; pause_ms = least(2 * pause_ms, MAX_PAUSE_MS)) {
        const tidemark_status status = send_once(w);
        const int64_t left_ms = deadline_ms - monotonic_ms();
        if (!may_pass(status) || !w->answered || left_ms <= 0) return status;
        /* Chance spreads out the ranks of a job. */
        await(-1, 0, least(w->retry_after_ms + pause_ms - rand_r(&w->jitter) % (pause_ms / 2), left_ms));
    }
}

/* Tries once to send a buffer that is old. In an outage such tries take at most a tenth of the program's time. */
static tidemark_status send_if_due(tidemark_writer *w) {
    const int64_t start_ms = monotonic_ms();
    if (start_ms < w->due_ms) return TIDEMARK_OK;
    const tidemark_status status = send_once(w);
    w->due_ms = start_ms + 10 * (monotonic_ms() - start_ms) + w->options.max_age_ms + w->retry_after_ms;
    return may_pass(status) ? TIDEMARK_OK : status;
}

static tidemark_status make_room(tidemark_writer *w, size_t size) {
    if (w->lines > 0 && w->used + size > w->options.buffer_bytes) {
        const tidemark_status status = send_patiently(w);
        if (status) return status;
    }
    const size_t capacity = size > w->options.buffer_bytes ? size : w->options.buffer_bytes;
    if (w->lines == 0 && capacity != w->capacity) {
        free(w->buffer);
        w->buffer = (char *)malloc(capacity);
        w->capacity = w->buffer ? capacity : 0;
    }
    return w->buffer ? TIDEMARK_OK : fail(&w->cause, TIDEMARK_UNAVAILABLE, "no memory for %zu bytes", capacity);
}

static char *put_base64(char *to, const unsigned char *data, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        const int second = i + 1 < size, third = i + 2 < size;
        const long bits = (long)data[i] << 16 | (second ? data[i + 1] << 8 : 0) | (third ? data[i + 2] : 0);
        *to++ = digits[bits >> 18];
        *to++ = digits[bits >> 12 & 63];
        *to++ = second ? digits[bits >> 6 & 63] : '=';
        *to++ = third ? digits[bits & 63] : '=';
    }
    return to;
}

static tidemark_status add_line(tidemark_writer *w, int64_t time_ns, const void *data, size_t size) {
    static const char frame[] = "{\"time\":\"2006-01-02T15:04:05.000000000Z\",\"data_base64\":\"\"}\n";
    const tidemark_status status = make_room(w, sizeof frame + (size + 2) / 3 * 4);
    if (status) return status;
    if (w->lines++ == 0) w->due_ms = monotonic_ms() + w->options.max_age_ms;

    const time_t seconds = (time_t)(time_ns / second_ns);
    struct tm utc;
    char *end = w->buffer + w->used;
    end += strftime(end, sizeof frame, "{\"time\":\"%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    end += snprintf(end, sizeof frame, ".%09dZ\",\"data_base64\":\"", (int)(time_ns % second_ns));
    end = stpcpy(put_base64(end, (const unsigned char *)data, size), "\"}\n");
    w->used = (size_t)(end - w->buffer);
    return TIDEMARK_OK;
}

static tidemark_status report(const tidemark_writer *w, tidemark_status status, tidemark_error *error) {
    if (status == TIDEMARK_OK) return status;
    if (w->lines == 0) return fail(error, status, "%s", w->cause.text);
    return fail(error, status, "%s (the last %" PRIu32 " events are not known to be durable)", w->cause.text, w->lines);
}

/* ---- The interface ---- */

tidemark_status tidemark_open(tidemark_writer **writer, const char *chronicle, const char *story,
                              const tidemark_options *options, tidemark_error *error) {
    static const tidemark_options defaults = {NULL, NULL, 0, 0, 0, 0, 0};
    tidemark_writer *w = *writer = (tidemark_writer *)calloc(1, sizeof *w);
    if (!w) return fail(error, TIDEMARK_UNAVAILABLE, "no memory for a writer");
    if (!options) options = &defaults;

    tidemark_status status = set_options(w, options);
    if (!status) status = set_url(w, options->url);
    if (!status) status = add_to_path(w, "/v1/chronicles/", chronicle, "");
    if (!status) status = add_to_path(w, "/stories/", story, "/events");
    if (!status) status = set_token(w, options->token);
    if (!status) status = own_load(w);
    if (!status) status = send_patiently(w); /* of no lines, so that a wrong URL, token or name shows now */
    if (report(w, status, error)) {
        free(w);
        *writer = NULL;
    }
    return status;
}

tidemark_status tidemark_log(tidemark_writer *w, const void *data, size_t size, tidemark_error *error) {
    const int64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (now_ns > w->stamp_ns || w->stamp_ns - now_ns > max_stamp_lead_s * second_ns) w->stamp_ns = now_ns;
    return tidemark_log_at(w, w->stamp_ns, data, size, error);
}

tidemark_status tidemark_log_at(tidemark_writer *w, int64_t time_ns, const void *data, size_t size,
                                tidemark_error *error) {
    if (size > MAX_EVENT_BYTES)
        return fail(error, TIDEMARK_INVALID, "the event has %zu bytes, and the limit is 16 MiB", size);
    if (!data && size > 0) return fail(error, TIDEMARK_INVALID, "the event's data is NULL");
    if (time_ns < 0) return fail(error, TIDEMARK_INVALID, "the event's time is before 1970");
    tidemark_status status = ready(w);
    if (!status) status = add_line(w, time_ns, data, size);
    if (!status) status = send_if_due(w);
    return report(w, status, error);
}

tidemark_status tidemark_flush(tidemark_writer *w, tidemark_error *error) {
    tidemark_status status = ready(w);
    if (!status && w->lines > 0) status = send_patiently(w);
    if (!status && w->expired) {
        status = fail(&w->cause, TIDEMARK_EXPIRED, "%s (refused as too old: %" PRIu64 "; all other events are durable)",
                      w->expired_cause, w->expired);
        w->expired = 0;
    }
    return report(w, status, error);
}

tidemark_status tidemark_close(tidemark_writer *w, tidemark_error *error) {
    if (!w) return TIDEMARK_OK;
    const tidemark_status status = tidemark_flush(w, error);
    free(w->buffer);
    free(w);
    return status;
}
