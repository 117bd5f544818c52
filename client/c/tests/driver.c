/* Does to a writer what each line of standard input says, and prints how that went. See clients_test.go. */
#define _XOPEN_SOURCE 700

#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tidemark.h"

static tidemark_writer *writer;
static tidemark_error error;

static void print(tidemark_status status) {
    static const char *const kinds[] = {"ok", "invalid: ", "unavailable: ", "refused: ", "expired: ", "limited: "};
    printf("%s%s\n", kinds[status], status ? error.text : "");
    fflush(stdout);
}

static size_t unhex(char *text) {
    size_t size = 0;
    for (; text[2 * size] && text[2 * size] != '\n'; size++) {
        const char pair[] = {text[2 * size], text[2 * size + 1], '\0'};
        text[size] = (char)strtol(pair, NULL, 16);
    }
    return size;
}

static tidemark_status log_repeated(size_t times, const char *data, size_t size) {
    char *event = size > 0 ? (char *)malloc(times * size) : NULL;
    for (size_t i = 0; event && i < times * size; i++) event[i] = data[i % size];
    const tidemark_status status = tidemark_log(writer, event, times * size, &error);
    free(event);
    return status;
}

static tidemark_status log_in_child(int64_t time_ns, const char *data, size_t size) {
    if (fork() == 0) _exit(tidemark_log_at(writer, time_ns, data, size, NULL) || tidemark_close(writer, NULL));
    int status = -1;
    while (wait(&status) < 0) continue;
    assert(status == 0);
    return TIDEMARK_OK;
}

static tidemark_status run(char *line) {
    char *data;
    const int64_t number = strtoll(strchr(line, ' '), &data, 10);
    const size_t size = unhex(++data);
    if (!strncmp(line, "log ", 4)) return log_repeated((size_t)number, data, size);
    if (!strncmp(line, "at ", 3)) return tidemark_log_at(writer, number, data, size, &error);
    if (!strncmp(line, "fork ", 5)) return log_in_child(number, data, size);
    if (!strncmp(line, "flush ", 6)) return tidemark_flush(writer, &error);
    const tidemark_status status = tidemark_close(writer, &error);
    writer = NULL;
    return status;
}

static void ignore(int signal_number) { (void)signal_number; }

/* As under a sampling profiler, which interrupts poll even with SA_RESTART. */
static void interrupt_often(void) {
    const struct itimerval often = {{0, 5000}, {0, 5000}};
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = ignore;
    action.sa_flags = SA_RESTART;
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
}

int main(int argc, char **argv) {
    assert(argc == 7);
    const tidemark_options options = {
        .buffer_bytes = (size_t)atol(argv[3]),
        .max_age_ms = atoi(argv[4]),
        .timeout_ms = atoi(argv[5]),
        .retry_for_ms = atoi(argv[6]),
    };
    interrupt_often();
    print(tidemark_open(&writer, argv[1], argv[2], &options, &error));
    char *line = NULL;
    size_t capacity = 0;
    while (writer && getline(&line, &capacity, stdin) > 0) print(run(line));
    free(line);
    return 0;
}
