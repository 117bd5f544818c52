"""What only Python has. python_test.go runs these, with TIDEMARK_URL naming a new server."""

import contextlib
import http.client
import io
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from unittest import mock

import tidemark

client = tidemark.Client(os.environ["TIDEMARK_URL"])
START = 1710512430_000000001


def payloads(*args, **options):
    return [event.data for event in client.replay(*args, **options)]


def run_python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)


def answer_once(*answers, bodies=None):
    """Returns a client of a server that gives each of these to one request, and notes the requests' bodies."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve():
        with listener:
            for answer in answers:
                with listener.accept()[0] as connection, connection.makefile("rb") as request:
                    request.readline()
                    body = request.read(int(http.client.parse_headers(request).get("Content-Length", 0)))
                    if bodies is not None:
                        bodies.append(body)
                    connection.sendall(answer)
                    if answer.endswith(SILENCE):
                        request.read()

    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    threading.Thread(target=serve).start()
    tokenless = tidemark.Client(url, retry_for=0.5)
    tokenless._gateway._token = b""  # so that it asks for no proof
    return tokenless


SILENCE = b"..."


def stream(*lines):
    """Returns an answer with an event for each text, and with each dict as it is."""
    key = {"time": "1970-01-01T00:00:00.000000000Z", "story": "s", "client": "1", "index": 1}
    lines = [line if isinstance(line, dict) else {**key, "data": line, "may_repeat": "?" in line} for line in lines]
    return b"HTTP/1.1 200 OK\r\n\r\n" + "".join(json.dumps(line) + "\n" for line in lines).encode()


def cursor(text, state="complete", **more):
    return {"cursor": text, "state": state, **more}


class Reading(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with client.writer("r", "a b") as first, client.writer("r", "b/é") as second:
            for i, data in enumerate(["é 0", b"\xff 1", "a+b 2\u2028", ""]):
                (first, second)[i % 2].log(data, time_ns=START + i)

    def test_events_have_all_their_parts(self):
        replay = client.replay("r")
        self.assertIsNone(replay.state)
        events = list(replay)
        self.assertEqual((replay.state, replay.reasons, list(replay)), ("complete", [], []))
        self.assertEqual([e.data for e in events], ["é 0".encode(), b"\xff 1", "a+b 2\u2028".encode(), b""])
        self.assertEqual([(e.time_ns - START, e.story, e.index) for e in events[1:3]], [(1, "b/é", 1), (2, "a b", 2)])
        self.assertEqual(len({e.client for e in events}), 2)
        self.assertEqual(events[0].time, datetime(2024, 3, 15, 14, 20, 30, tzinfo=timezone.utc))

    def test_selections(self):
        paris = datetime(2024, 3, 15, 15, 20, 30, tzinfo=timezone(timedelta(hours=1)))
        for stories, options, want in [
            (["b/é"], {}, [1, 3]),
            (["b/é", "a b"], {"n": 3}, [1, 2, 3]),
            ([], {"n": 0}, []),
            ([], {"match": "a*"}, [0, 2]),
            ([], {"grep": r"a\+b \d|é"}, [0, 2]),
            ([], {"since": START + 1, "until": START + 3}, [1, 2]),
            ([], {"since": paris, "until": paris + timedelta(microseconds=1)}, [0, 1, 2, 3]),
            ([], {"since": paris.timestamp() + 0.5}, []),
            ([], {"since": "1d"}, []),
            ([], {"until": 0}, []),
        ]:
            with self.subTest(stories=stories, options=options):
                self.assertEqual([e.time_ns - START for e in client.replay("r", *stories, **options)], want)

    def test_lists(self):
        self.assertIn("r", client.chronicles())
        self.assertEqual(client.stories("r"), ["a b", "b/é"])

    def test_wrong_questions(self):
        with self.assertRaises(tidemark.Refused) as absent:
            client.replay("r", "absent")
        self.assertEqual((absent.exception.status, absent.exception.code), (404, -3))
        self.assertRaisesRegex(tidemark.Refused, "closing", client.replay, "r", grep="(")
        self.assertRaisesRegex(ValueError, "no zone", client.replay, "r", since=datetime(2024, 1, 1))

    def test_a_replay_cut_at_any_byte_raises(self):
        gateway = client._gateway
        with gateway._connect() as connection, connection.makefile("rb") as answer:
            head = b"GET /v1/chronicles/r/events?format=json&state=1 HTTP/1.1\r\nHost: x\r\nConnection: close\r\n"
            connection.sendall(head + b"Authorization: Bearer %b\r\n\r\n" % gateway._token)
            whole = answer.read()
        end = whole.rindex(b"}\n") + 2
        self.assertEqual(list(answer_once(whole[:end]).replay("r")), list(client.replay("r")))
        for size in range(end):
            with self.subTest(size=size), self.assertRaises(tidemark.Error):
                list(answer_once(whole[:size]).replay("r"))

    def test_a_degraded_replay_ends_and_says_so(self):
        replay = answer_once(b'HTTP/1.1 200 OK\r\n\r\n{"state":"degraded","reasons":["why"]}\n').replay("r")
        self.assertEqual((list(replay), replay.state, replay.reasons), ([], "degraded", ["why"]))

    def test_a_replay_that_was_left_does_not_look_ended(self):
        with client.replay("r") as replay:
            next(replay)
        self.assertRaisesRegex(tidemark.Incomplete, "closed", next, replay)

    def test_following_a_writer_that_nobody_flushes(self):
        with client.writer("f", "s", max_age=0.01) as writer, client.replay("f", "s", follow=True) as events:
            for data in (b"one", b"two" * 100_000):
                writer.log(data)
                self.assertEqual(next(events).data, data)


class Changes(unittest.TestCase):
    def test_a_cursor_gives_late_events_and_new_stories_once(self):
        def read(cursor):
            batches = list(client.changes("ch", cursor=cursor))
            return [event.data for batch in batches for event in batch.events], batches[-1].cursor

        seen, place = read(None)
        self.assertEqual(seen, [])
        for story, time_ns in (("a", START), ("a", 1), ("new", 0)):
            with client.writer("ch", story) as writer:
                writer.log(story, time_ns=time_ns)
            seen, place = read(place)
            self.assertEqual(seen, [story.encode()])
        self.assertEqual(read(place)[0], [])
        self.assertRaisesRegex(tidemark.Refused, "cursor", client.changes, "ch", cursor=place[:-3])

    def test_any_break_goes_on_from_the_last_cursor(self):
        bodies = []
        answers = (
            stream("one", cursor("A"), "dropped"),
            stream("dropped") + SILENCE,
            stream({"state": "failed", "reasons": ["stopping"], "code": -201}),
            stream("two?", cursor("B", "partial", lost=True, reasons=["expired"]), {"state": "partial"}),
            stream(cursor("C", current=True), {"state": "failed", "reasons": ["revoked"], "code": -9}),
        )
        with mock.patch("tidemark._changes._DEAD_LINK", 0.5):
            changes = answer_once(*answers, bodies=bodies).changes("c", follow=True)
        batches = [next(changes) for _ in range(3)]
        self.assertRaisesRegex(tidemark.Refused, "revoked", next, changes)
        self.assertEqual(bodies, [b"", b"A", b"A", b"A", b"B"])
        self.assertEqual(
            [(e.data, e.may_repeat) for b in batches for e in b.events], [(b"one", False), (b"two?", True)]
        )
        self.assertEqual([(b.cursor, b.lost, b.current) for b in batches], [("A", 0, 0), ("B", 1, 0), ("C", 0, 1)])

    def test_a_loss_is_never_silent(self):
        lost = stream("one", cursor("A", "partial", lost=True, reasons=["expired"]), {"state": "complete"})
        for events in (answer_once(lost).changes("c"), answer_once(lost).replay("c", follow=True)):
            next(events)
            self.assertRaisesRegex(tidemark.Incomplete, "expired", next, events)

    def test_only_a_follower_waits_for_ever(self):
        self.assertRaises(tidemark.Unavailable, list, answer_once(stream(cursor("A"))).changes("c"))
        events = answer_once(stream(cursor("A"))).replay("c", follow=True, timeout=0.3)
        self.assertRaisesRegex(tidemark.Incomplete, "failed", next, events)


class Questions(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with client.writer("q", "cn1") as first, client.writer("q", "cn2") as second:
            for i, level in enumerate(["info", "error", "info", "Warning", "error", "error"]):
                (first, second)[i // 4].log({"level": level, "job": i, "state": "up"}, time_ns=START + i * 1800 * 10**9)

    def test_filters(self):
        for filters, want in [
            ({"where": ["job>0", "job!=4"], "severity": "err"}, [1, 5]),
            ({"grep": "WARN", "ignore_case": True}, [3]),
            ({"grep": "err", "words": True}, []),
            ({"exclude": ["info", "error"]}, [3]),
            ({"match": ["cn[2-9]", "absent"]}, [4, 5]),
        ]:
            with self.subTest(filters):
                self.assertEqual([e.fields["job"] for e in client.replay("q", **filters)], want)
                self.assertEqual([e.fields["job"] for b in client.changes("q", **filters) for e in b.events], want)
                self.assertEqual(sum(row["count"] for row in client.count("q", **filters)), len(want))
        around = client.replay("q", where="job=2", before=2, after=5)
        self.assertEqual([e.is_context for e in around], [True, True, False, True])
        self.assertRaisesRegex(TypeError, "'grap'", client.replay, "q", grap="x")

    def test_select(self):
        rows = list(client.select("q", fields=["story", "job", "state", "absent"], where="job=0"))
        self.assertEqual(rows, [{"time_ns": START, "story": "cn1", "job": "0", "field.state": "up"}])
        self.assertRaises(tidemark.Incomplete, list, answer_once(stream()).select("q", fields="job"))

    def test_counts(self):
        counts = client.count("q", severity="err", by="story", top=1)
        self.assertEqual((counts, counts.state), ([{"story": "cn2", "count": 2}], "complete"))
        hour = datetime(2024, 3, 15, 16, tzinfo=timezone.utc)
        self.assertEqual(client.count("q", "cn2", every="1h"), [{"time": hour, "count": 2}])

    def test_counts_by_cursor(self):
        def put(story):
            with client.writer("tallied", story) as writer:
                writer.log("line")

        put("a")
        first = client.count_changes("tallied", by="story")
        put("b")
        second = client.count_changes("tallied", by="story", cursor=first.cursor)
        self.assertEqual([*first, *second], [{"story": "a", "count": 1}, {"story": "b", "count": 1}])
        put("c")
        put("d")
        client.destroy("tallied", "c")
        with self.assertRaises(tidemark.Incomplete) as raised:
            client.count_changes("tallied", cursor=second.cursor)
        self.assertEqual(raised.exception.counts, [{"count": 1}])
        self.assertEqual(client.count_changes("tallied", cursor=raised.exception.counts.cursor), [{"count": 0}])

    def test_logql(self):
        errors = '{chronicle="q"} | json | level="error"'
        self.assertEqual([line.labels["job"] for line in client.query(errors)], ["1", "4", "5"])
        self.assertEqual(
            [line.time_ns for line in client.query(errors, n=1, until=START + 7200 * 10**9)], [START + 1800 * 10**9]
        )
        self.assertEqual(client.query(errors, since="1h"), [])
        with mock.patch("tidemark._questions.MAX_LINES", 3):
            self.assertRaises(tidemark.Incomplete, client.query, errors)
        hourly, start = f"sum(count_over_time({errors} [1h]))", datetime(2024, 3, 15, 15, tzinfo=timezone.utc)
        samples = client.query(hourly, since=start, until=start + timedelta(hours=2), step="2h")
        self.assertEqual([sample.value for sample in samples], [1, 2])
        self.assertEqual(client.query(hourly, until=start), [(1710514800 * 10**9, {}, 1)])
        self.assertEqual(client.query("1 + 1")[0].value, 2)
        self.assertRaisesRegex(tidemark.Refused, "400", client.query, "{")


class Catalog(unittest.TestCase):
    def test_create_flush_and_destroy(self):
        self.assertEqual([client.create("k"), client.create("k"), client.create("k", "..")], [True, False, True])
        with client.writer("k", "s") as writer:
            writer.log("x")
        for scope in ((), ("k",), ("k", "s")):
            client.flush(*scope)
        self.assertRaises(ValueError, client.destroy, "k", "")
        client.destroy("k", "s")
        self.assertEqual(client.stories("k"), [".."])
        client.destroy("k", force=True)
        for call in (client.destroy, client.flush):
            with self.assertRaises(tidemark.Refused) as absent:
                call("k")
            self.assertEqual(absent.exception.code, -3)


class Fields(unittest.TestCase):
    def test_a_dict_is_json(self):
        with client.writer("w", "dicts") as writer:
            writer.log({"é": {"b": [1]}, "at": datetime(2024, 1, 2), "path": "\udcff", "array": memoryview(b"a")})
            self.assertRaisesRegex(TypeError, "object", writer.log, {"a": object()})
        (event,) = client.replay("w", "dicts")
        self.assertEqual(event.fields, {"é.b": [1], "at": "2024-01-02T00:00:00", "path": "\udcff", "array": [97]})

    def test_keys_and_numbers_that_json_lacks(self):
        class LongDouble(Fraction):
            def tolist(self):  # as NumPy's does
                return self

        with client.writer("w", "odd") as writer:
            writer.log({"cells": [{(1, 2): LongDouble(1, 4)}], 3: None})
        self.assertEqual(payloads("w", "odd"), [b'{"cells":[{"(1, 2)":0.25}],"3":null}'])

    def test_punctuation_is_no_part_of_a_value(self):
        data = b"step=3, loss=0.5; (uid=0), nodes=cn[1-4] {mode='a b'}"
        want = {"step": 3, "loss": 0.5, "uid": 0, "nodes": "cn[1-4]", "mode": "a b"}
        self.assertEqual(tidemark.Event(0, "s", 0, 0, data).fields, want)

    def test_an_object_after_a_tab(self):
        event = tidemark.Event(0, "s", 0, 0, b'fan=3 stopped\t{"severity":"WARN","attributes":{"rpm":0}}')
        self.assertEqual(event.fields, {"fan": 3, "severity": "WARN", "attributes.rpm": 0})

    def test_pairs(self):
        event = tidemark.Event(0, "s", 0, 0, b'{ done step=3 loss=-1.5e-3 node=007 msg="a=\\"b\\" c" step=4 x/y=1 e=')
        self.assertEqual(event.fields, {"step": 3, "loss": -0.0015, "node": "007", "msg": 'a="b" c', "e": ""})


class Logging(unittest.TestCase):
    def logger(self, story, **options):
        logger = logging.Logger(story)
        logger.addHandler(tidemark.Handler("logging", story, **options))
        return logger, logger.handlers[0]

    def test_records_become_json_or_a_formatters_text(self):
        logger, handler = self.logger("app")
        logger.info({"step": 1})
        logger.error("%d failed", 3, extra={"job": self}, exc_info=KeyError("why"))
        handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        logger.warning("plain")
        handler.close()
        first, second, third = client.replay("logging", "app", since="1h")
        self.assertEqual(first.fields, {"level": "INFO", "logger": "app", "step": 1})
        self.assertEqual(list(second.fields.values()), ["ERROR", "app", "3 failed", str(self), "KeyError: 'why'"])
        self.assertEqual(third.data, b"WARNING plain")

    def test_a_burst_waits_and_an_outage_drops_and_says_so(self):
        logger, handler = self.logger("outage", buffer_bytes=2000)
        for _ in range(100):
            logger.info("burst")
        handler.flush()
        self.assertEqual(handler.dropped, 0)
        with contextlib.redirect_stderr(io.StringIO()) as said:
            with mock.patch.object(handler._writer._gateway, "post", side_effect=tidemark.Unavailable("away")):
                for _ in range(100):
                    logger.info("outage")
            handler.flush()
            handler.close()
        *kept, notice = client.replay("logging", "outage")
        self.assertEqual((len(kept) + handler.dropped, notice.fields["dropped"]), (200, handler.dropped))
        self.assertIn(f"{handler.dropped} records were dropped", said.getvalue())

    def test_the_exit_stores_the_count_of_drops_and_late_records(self):
        run_python("""
import logging, atexit
atexit.register(lambda: logging.warning("late"))
import tidemark
handler = tidemark.Handler("logging", "exit")
logging.root.addHandler(handler)
logging.warning("early")
handler.dropped = 5
""")
        stored = [event.fields["msg"] for event in client.replay("logging", "exit")]
        self.assertEqual(stored, ["early", "records were dropped", "late"])

    def test_the_exit_waits_once_for_an_outage(self):
        said = run_python("""
import multiprocessing.util, logging, tidemark
handler = tidemark.Handler("logging", "away", client=tidemark.Client(retry_for=0.05))
def post(*_):
    raise tidemark.Unavailable("away")
handler._writer._gateway.post = post
logging.root.addHandler(handler)
logging.warning("lost")
""").stderr
        self.assertEqual(said, "tidemark: away (the last 1 events are not known to be durable)\n")


class Writing(unittest.TestCase):
    def test_threads_share_a_writer(self):
        with client.writer("w", "threads", buffer_bytes=20_000) as writer, ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda thread: [writer.log(f"{thread} {i}") for i in range(500)], range(4)))
        stored = payloads("w", "threads")
        for thread in range(4):
            want = [b"%d %d" % (thread, i) for i in range(500)]
            self.assertEqual([data for data in stored if data.startswith(b"%d " % thread)], want)

    def test_a_child_of_a_fork_server_sends_what_it_logged_on_import(self):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as program:
            program.write("""
import multiprocessing, tidemark
writer = tidemark.Client().writer("w", "forkserver", max_age=3600)
writer.log(__name__)
if __name__ == "__main__":
    multiprocessing.get_context("forkserver").Process().start()
""")
            program.flush()
            subprocess.run([sys.executable, program.name], check=True)
        self.assertEqual(payloads("w", "forkserver"), [b"__main__", b"__mp_main__"])

    def test_wrong_arguments_take_nothing(self):
        with client.writer("w", "arguments") as writer:
            self.assertRaises(TypeError, writer.log, 5)
            self.assertRaises(TypeError, writer.log, "x", time_ns=1.5)
            self.assertRaisesRegex(ValueError, "no zone", writer.log, "x", time=datetime.now())
            writer.log(bytearray(b"x"), time=datetime(1970, 1, 1, microsecond=1, tzinfo=timezone.utc))
        self.assertRaisesRegex(ValueError, "closed", writer.log, "x")
        self.assertEqual([(e.time_ns, e.data) for e in client.replay("w", "arguments")], [(1000, b"x")])

    def test_refused_events_can_be_had_back(self):
        with self.assertRaises(tidemark.Refused), client.writer("w", "refused", max_age=3600) as writer:
            writer.log(b"\xff", time_ns=1 << 62)
            writer.log("next", time_ns=START)
        self.assertEqual(writer.unsent(), [(1 << 62, b"\xff"), (START, b"next")])

    def test_stamps_come_back_with_a_clock_that_had_leapt(self):
        with client.writer("w", "leap") as writer:
            writer._stamp = START + 100 * 365 * 86400 * 10**9
            writer.log("now")
        self.assertEqual(payloads("w", "leap", since="1h"), [b"now"])

    def test_exit_closes_writers(self):
        ended = run_python("""
import multiprocessing, tidemark
writer = tidemark.Client().writer("w", "exit", max_age=3600)
writer.log("parent")
child = multiprocessing.get_context("fork").Process(target=writer.log, args=["child"])
child.start()
child.join()
tidemark.Client().writer("w", "exit", max_age=3600).log("early", time_ns=1 << 62)
""")
        self.assertEqual(payloads("w", "exit"), [b"parent", b"child"])
        self.assertIn("not known to be durable", ended.stderr)


if __name__ == "__main__":
    unittest.main()
