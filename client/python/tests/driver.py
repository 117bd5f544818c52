"""Does to a writer what each line of standard input says, and prints how that went. See clients_test.go."""

import os
import sys

import tidemark

KINDS = {
    ValueError: "invalid",
    tidemark.RateLimited: "limited",
    tidemark.Unavailable: "unavailable",
    tidemark.Expired: "expired",
    tidemark.Refused: "refused",
}


def attempt(call, *args):
    try:
        result = call(*args)
    except tuple(KINDS) as error:
        print(next(name for kind, name in KINDS.items() if isinstance(error, kind)) + f": {error}", flush=True)
        return None
    print("ok", flush=True)
    return result


def open_writer(chronicle, story, buffer_bytes, max_age_ms, timeout_ms, retry_for_ms):
    client = tidemark.Client(timeout=int(timeout_ms) / 1000, retry_for=int(retry_for_ms) / 1000)
    return client.writer(chronicle, story, buffer_bytes=int(buffer_bytes), max_age=int(max_age_ms) / 1000)


def do(writer, command, number, data=""):
    if command == "log":
        writer.log(bytes.fromhex(data) * int(number))
    elif command == "at":
        writer.log(bytes.fromhex(data), time_ns=int(number))
    elif command == "fork":
        if os.fork() == 0:
            writer.log(bytes.fromhex(data), time_ns=int(number))
            writer.close()
            os._exit(0)
        assert os.wait()[1] == 0
    else:
        getattr(writer, command)()


tidemark._writer._LAST_FIRST_LINE = 500
writer = attempt(open_writer, *sys.argv[1:])
for line in sys.stdin if writer else []:
    attempt(do, writer, *line.split())
