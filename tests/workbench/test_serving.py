"""The server that each test starts on loopback, and the ways to start it."""

import base64
import builtins
import http.client
import io
import json
import re
import signal
import socket
import subprocess
import sys
import zlib
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from support.browser import EXAMPLES
from support.samples import MMA, SWIZZLE

import tilescope as ts
from tilescope.workbench import lobby, server

QUIET = {"open_browser": False, "keep_alive": False}
GOOD = {"source": {"text": SWIZZLE}}


@pytest.fixture
def url():
    with ts.visualize_layout(SWIZZLE, **QUIET) as viewer:
        yield viewer.url


def send(url, path=None, body=None, **headers):
    """(status, text). With a body it is a POST, by default with the right token."""
    parts = urlsplit(url)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if body is not None:
        headers.setdefault("X-Token", parts.query.removeprefix("token="))
        body = body if isinstance(body, bytes) else json.dumps(body)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)
    try:
        method = "GET" if body is None else "POST"
        connection.request(method, path or f"/?{parts.query}", body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


def ask(url, question, body):
    status, text = send(url, f"/{question}", body)
    assert status == 200
    return json.loads(text)


def tabs_of(url):
    packed = re.search(r'id="boot">([^<]*)', send(url)[1])[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))["tabs"]


def test_it_prints_a_loopback_url_with_a_new_token_and_closes(capsys):
    with ts.visualize_layout(SWIZZLE, **QUIET) as a, ts.visualize_layout(MMA, **QUIET) as b:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{22}", a.url)
        assert a.url in capsys.readouterr().out
        assert urlsplit(a.url).query != urlsplit(b.url).query
        assert a._server.socket.getsockname() == ("127.0.0.1", a.port)
        with pytest.raises(ts.Error, match="cannot listen"):
            ts.visualize_layout(SWIZZLE, port=a.port, **QUIET)
    a.close()
    assert a._server.socket.fileno() == -1


def test_it_wants_its_token(url):
    assert send(url)[0] == send(url, "/scene", GOOD)[0] == 200
    assert [send(url, path)[0] for path in ("/", "/?token=", "/?token=%C3%A9")] == [403] * 3
    assert [send(url, "/scene", GOOD, X_Token=token)[0] for token in ("", "guess")] == [403] * 2


def test_it_checks_host_and_origin(url):
    """These are only headers. Every request goes to the test's own server."""
    assert send(url, Host="localhost:9000")[0] == 200  # As through an SSH tunnel.
    for host in ("other.invalid", "127.0.0.1.other.invalid", "", "["):
        assert send(url, Host=host)[0] == send(url, "/scene", GOOD, Host=host)[0] == 403
    assert send(url, "/scene", GOOD, Origin=url.split("/?")[0])[0] == 200
    for origin in ("http://other.invalid", "null", "http://127.0.0.1"):
        assert send(url, "/scene", GOOD, Origin=origin)[0] == 403


def test_a_body_past_the_cap_is_refused_and_the_next_works(url):
    status, text = send(url, "/scene", b" " * (server.BODY_BYTES + 1))
    assert (status, "too large" in text) == (413, True)
    assert ask(url, "scene", GOOD)["page"]["scenes"]


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHost: loc"], ids=["nothing", "a part"])
def test_idle_connections_keep_no_request_waiting(url, sent, monkeypatch):
    """None times out here, so a stalled server fails this by the timeout of `send`."""
    monkeypatch.setattr(lobby, "PATIENCE_SECONDS", 3600)
    monkeypatch.setattr(server._Handler, "timeout", 3600)
    monkeypatch.setattr(lobby, "_MOST_WAITING", 2 * server._WORKERS)
    address = urlsplit(url).hostname, urlsplit(url).port
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(40)]
        for connection in idle[8:]:
            connection.sendall(sent)
        assert ask(url, "scene", GOOD)["page"]["scenes"]
        assert idle[0].recv(1) == b""


def test_a_request_that_names_a_path_reads_no_file(url, tmp_path, monkeypatch):
    secret = tmp_path / "secret.ttgir"
    secret.write_text(MMA)
    opened, original = [], builtins.open
    for module in (builtins, io):
        monkeypatch.setattr(
            module,
            "open",
            lambda file, *a, **k: opened.append(str(file)) or original(file, *a, **k),
        )
    query = urlsplit(url).query
    for path in (secret.as_posix(), f"/../..{secret.as_posix()}", "/main.js"):
        assert send(url, f"{path}?{query}")[0] == 404
    for text in (str(secret), f'#include "{secret}"', "-"):
        named = {"text": text, "given": text, "name": text}
        assert "page" not in ask(url, "scene", {"source": named})
        assert "page" not in ask(url, "compare", {**GOOD, "other": named})
        assert "pages" not in ask(url, "banks", {**GOOD, "other": named})
    assert not [file for file in opened if "secret" in file]


def test_malformed_requests_get_errors_and_no_traceback(url, capsys):
    assert [send(url, "/scene", body)[0] for body in (b"", b"[]", b"{", b"[" * 10**5)] == [400] * 4
    assert send(url, "/nothing", {})[0] == 404
    typed = {"source": {"text": SWIZZLE, "options": {"dtype": "f16"}}}
    for question, body in [
        ("scene", {}),
        ("scene", {"source": {"text": 5}}),
        ("scene", {"source": {"text": "\ud800"}}),
        ("scene", {"source": {"text": "x", "options": {"ranges": [1]}}}),
        ("scene", {"source": {"text": "x", "options": {"defines": {"a": {}}, "shape": [[]]}}}),
        ("copy", {**GOOD, "form": "basic"}),
        ("banks", {**typed, "other": {"text": MMA}, "op": "jump"}),
        ("steps", {**typed, "access": 0, "first": -1}),
        ("fix", {**typed, "access": 99}),
        ("compare", GOOD),
        ("gallery", {"architecture": "sm_1"}),
        ("bundle", {}),
    ]:
        assert ask(url, question, body)["error"]["message"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "entries",
    [
        {"one": MMA, "two": ts.parse(SWIZZLE)},
        [("one", MMA), ("two", ts.parse(SWIZZLE))],
        [("one", MMA, "Threads"), ("two", ts.parse(SWIZZLE), "Tile")],
    ],
    ids=["dict", "pairs", "triples"],
)
def test_each_entry_gets_a_tab(entries):
    with ts.visualize_layouts(entries, **QUIET) as viewer:
        tabs = tabs_of(viewer.url)
        pages = [ask(viewer.url, "scene", tab)["page"] for tab in tabs]
    assert [tab["title"] for tab in tabs] == ["one", "two"]
    named = isinstance(entries, list) and len(entries[0]) == 3
    firsts = [page["scenes"][0]["panels"][0]["title"] for page in pages]
    assert firsts == (["Threads", "Tile"] if named else ["hardware", "tensor"])


@pytest.mark.parametrize("thing", [MMA, ts.parse(MMA)], ids=["text", "layout"])
def test_colour_arguments_reach_the_page(view, thing):
    options = {"color_axes": {"WAR": "h", "reg": "none"}, "color_ranges": {"H": (0, 0.5)}}
    assert view(thing, **options).colors("tensor") == [[0xFF0000] * 8 + [0x00FFFF] * 8] * 16


def test_bad_arguments_raise_in_the_caller():
    for options in ({"color_axes": {"nobody": "H"}}, {"shap": 4}, {"view": {"a": object()}}):
        with pytest.raises(ts.Error):
            ts.visualize_layout(MMA, **options, **QUIET)
    with pytest.raises(ts.Error, match="nothing to show"):
        ts.visualize_layouts({}, **QUIET)


def test_a_file_that_would_have_no_picture_is_not_written(cli, tmp_path):
    status, _, err = cli("view", EXAMPLES / "ck_policy.hpp", "-o", tmp_path / "x.html")
    assert (status, "Problem::kM" in err) == (2, True)
    assert cli("view", SWIZZLE, "-o", tmp_path / "x.svg").status == 2
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def python():
    """Start Python in a child, and give it with the URL that it printed."""
    children = []

    def start(code):
        # A test run in the background inherits an ignored SIGINT.
        heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        children.append(subprocess.Popen([sys.executable, "-u", "-c", heed + code], **pipes))
        return children[-1], children[-1].stdout.readline().split()[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()


def interrupted(child):
    child.send_signal(signal.SIGINT)
    return child.communicate(timeout=60)[1], child.returncode


@pytest.mark.slow
def test_ctrl_c_ends_the_command_cleanly(python):
    child, url = python(
        "from tilescope.cli.main import main; raise SystemExit(main(['view', '--no-browser']))"
    )
    assert len(tabs_of(url)) == 3
    assert interrupted(child) == ("", 0)


@pytest.mark.slow
def test_keep_alive_serves_after_the_script_has_ended(python):
    child, url = python(
        f"import atexit, tilescope as ts; ts.visualize_layout({SWIZZLE!r}, open_browser=False)\n"
        "atexit.register(print, 'ended')"
    )
    assert child.stdout.readline() == "ended\n"
    assert ask(url, "explain", GOOD)["parts"]
    assert child.poll() is None
    assert interrupted(child) == ("", 0)


@pytest.mark.slow
def test_without_keep_alive_the_script_just_ends(python):
    child, _ = python(f"import tilescope as ts; ts.visualize_layout({SWIZZLE!r}, **{QUIET})")
    assert child.wait(timeout=60) == 0
