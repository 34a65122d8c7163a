"""Whatever a client sends, only its own connection suffers."""

import contextlib
import socket

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scraperd.model.errors import Unavailable
from scraperd.model.limits import MAX_CLIENTS
from scraperd.model.options import Options
from scraperd.model.settings import declarations
from tests.support.daemon import eventually, titles


def frame(message):
    payload = message if isinstance(message, bytes) else msgpack.packb(message)
    return len(payload).to_bytes(4) + payload


def connect(daemon):
    sock = socket.socket(socket.AF_UNIX)
    sock.connect(str(daemon.socket))
    sock.settimeout(30)
    return sock


def last_answer(daemon, data):
    with connect(daemon) as sock, contextlib.suppress(ConnectionError):
        sock.sendall(data)
        sock.shutdown(socket.SHUT_WR)
        stream, answer = sock.makefile("rb"), None
        with contextlib.suppress(ConnectionError):
            while size := stream.read(4):
                answer = msgpack.unpackb(stream.read(int.from_bytes(size)))
        return answer


@pytest.fixture(scope="module")
def target(shared_daemon):
    shared_daemon.client.slots(0)  # whatever gets queued here is never fetched
    shared_daemon.add(["http://127.0.2.1:1/"], name="one")
    yield shared_daemon
    assert "Traceback" not in shared_daemon.log() and shared_daemon.client.status()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "over the limit"),
        (frame({"v": 2, "op": "list"}), "protocol version 1, not 2"),
        (frame({"v": 1, "op": "dance"}), "dance"),
        (frame({"v": 1, "op": "show"}), "task"),
        (frame(b"\x91" * 100_000), "no sense"),
        (frame(b"\x83\xa1v\x01\xa2op\xa4list\xa1x" + b"\x91" * 100_000), "no sense"),
        (frame({"v": 1, "op": "add"}) + frame({"rows": [["http://127.0.2.1/", "[1]"]]}), "JSON object"),
    ],
)
def test_a_bad_message_is_answered_with_its_fault(target, data, words):
    error = last_answer(target, data)["error"]
    assert error["kind"] == "bad_input" and words in error["message"]


@settings(max_examples=200)
@given(st.binary(max_size=80), st.sampled_from(["raw", "framed", "in a list"]))
def test_arbitrary_bytes_harm_nothing(target, data, place):
    sent = {"raw": data, "framed": frame(data), "in a list": frame({"v": 1, "op": "add"}) + frame(data)}[place]
    answer = last_answer(target, sent)
    assert answer is None or "ready" in answer or answer["error"]["kind"] == "bad_input"


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=12)
values = st.recursive(
    scalars | st.binary(max_size=4), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=3
)
options = st.dictionaries(st.sampled_from(sorted(declarations(Options))), values, max_size=2)
arguments = {"task": st.just("one") | st.just(1) | values, "options": options, "to": values, "after": values}
ops = st.sampled_from(["add", "edit", "copy", "retry", "move", "show", "log", "results", "hosts"])


@settings(max_examples=250)
@given(ops, st.fixed_dictionaries({}, optional=arguments | {"unset": values, "default_name": values}))
def test_arbitrary_arguments_get_a_proper_answer(target, op, given):
    rows = frame({"rows": ["http://127.0.2.1:1/"], "end": True}) if op == "add" else b""
    answer = last_answer(target, frame({"v": 1, "op": op, **given}) + rows)
    assert "the daemon failed" not in str(answer)


def test_a_client_that_dies_in_an_upload_leaves_no_task(target):
    before = target.client.list("all")
    last_answer(target, frame({"v": 1, "op": "add"}) + frame({"rows": ["http://127.0.2.1:1/"]}))
    assert target.client.list("all") == before


def test_a_client_that_never_reads_holds_up_no_one(daemon, site):
    task = daemon.add([site.url("/page/a"), *(f"no url {n}" for n in range(5000))])
    with connect(daemon) as deaf:
        deaf.sendall(frame({"v": 1, "op": "results", "task": task, "follow": True}))
        assert titles(daemon.finish(task))[0] == "a"
        assert daemon.terminate() == 0


def test_clients_past_the_limit_are_told_so_at_once(target):
    def is_refused():
        try:
            target.client.list()
        except Unavailable as error:
            return str(MAX_CLIENTS) in str(error)

    with contextlib.ExitStack() as crowd:
        for _ in range(MAX_CLIENTS + 5):
            crowd.enter_context(connect(target))
        assert is_refused()
    eventually(lambda: not is_refused())
