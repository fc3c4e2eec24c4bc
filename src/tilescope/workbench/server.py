"""A small HTTP server for one page and the questions that the page asks.

`GET /?token=...` gives the page. `POST /NAME` takes a JSON object and gives one. Nothing else is
served, and no request names a file. Any web page that the user has open can send requests to
loopback, so each must carry the token, and a `Host` and an `Origin` that are ours.
"""

import contextlib
import hmac
import io
import ipaddress
import json
import os
import secrets
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from queue import SimpleQueue
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from tilescope import limits
from tilescope.errors import Error, quoted
from tilescope.workbench.lobby import PATIENCE_SECONDS, Arrival, Lobby

Json = dict[str, Any]
Routes = Mapping[str, Callable[[Json], Json]]

BODY_BYTES = limits.TEXT_CHARACTERS
"""Size of one request."""

_DRAINED_BYTES = 8 * BODY_BYTES
_WORKERS = 16
"""Requests answered at once. A connection that has not yet sent one waits in the lobby."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Viewer:
    """A running workbench. Open `url` in a browser; `close` stops it."""

    def __init__(
        self, page: str, routes: Routes, *, host: str, port: int, keep_alive: bool
    ) -> None:
        try:
            self._server = _Server(host, port, page.encode(errors="replace"), routes)
        except (OSError, OverflowError, TypeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise Error(
                f"cannot listen on {quoted(str(host))}, port {port}: {reason}",
                hint="port 0 picks a free one",
            ) from None
        self.port: int = self._server.server_address[1]
        shown = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        shown = f"[{shown}]" if ":" in shown else shown
        self.url = f"http://{shown}:{self.port}/?token={self._server.token}"
        self._closed = threading.Event()
        self._server.start()
        if keep_alive:
            _hold_at_exit(self)

    def open(self) -> None:
        """Show it in the user's browser, if there is a screen to show it on."""
        import webbrowser

        # Without a display, as over SSH, a text browser would take over the terminal.
        has_screen = {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "WSL_DISTRO_NAME"} & set(os.environ)
        if has_screen or sys.platform in ("win32", "darwin"):
            threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()

    def wait(self) -> None:
        """Serve until `close` or Ctrl-C."""
        with contextlib.suppress(KeyboardInterrupt):
            self._until_closed()
        self.close()

    def _until_closed(self) -> None:
        while not self._closed.wait(0.5):  # Windows interrupts no wait that has no timeout.
            pass

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Viewer {'closed' if self._closed.is_set() else self.url}>"


_held: list[Viewer] = []


def _hold_at_exit(viewer: Viewer) -> None:
    """Wait in `atexit`. Waiting for a thread that is no daemon ends in a traceback at Ctrl-C."""
    import atexit

    if not _held:
        atexit.register(_wait_for_held)
    _held.append(viewer)


def _wait_for_held() -> None:
    # Someone who leaves a prompt or a notebook kernel has finished looking.
    if hasattr(sys, "ps1") or "ipykernel" in sys.modules:
        return
    with contextlib.suppress(KeyboardInterrupt):
        for viewer in _held:
            viewer._until_closed()


class _Server(socketserver.TCPServer):
    """Not `ThreadingHTTPServer`, which asks DNS for its own name and can stall for seconds.

    Its threads all start at once, since early releases of Python 3.12 start none in `atexit`.
    """

    request_queue_size = 64
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, host: str, port: int, page: bytes, routes: Routes) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.waiting: SimpleQueue[Arrival | None] = SimpleQueue()
        super().__init__((host, port), socketserver.BaseRequestHandler)
        self.page, self.routes, self.token = page, routes, secrets.token_urlsafe(16)
        self.loopback = ipaddress.ip_address(str(self.server_address[0])).is_loopback
        self.names = {"localhost", host.lower()}
        if not self.loopback:
            self.names.add(socket.gethostname().lower())

    def start(self) -> None:
        self.lobby = Lobby(self.socket, self.waiting.put)
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        for arrival in iter(self.waiting.get, None):
            try:
                _Handler(arrival, self)
            except OSError:  # A closed tab is no news.
                pass
            except Exception:
                self.handle_error(arrival.connection, arrival.address)
            finally:
                self.shutdown_request(arrival.connection)

    def stop(self) -> None:
        self.lobby.close()
        self.server_close()
        for _ in range(_WORKERS):
            self.waiting.put(None)

    def is_ours(self, host: str) -> bool:
        """The port is not compared, since an SSH tunnel may change it."""
        try:
            name = urlsplit(f"//{host}").hostname
            if name and name in self.names:
                return True
            # A page can point a name of its own at us, but cannot pass for an address.
            return ipaddress.ip_address(name or "").is_loopback or not self.loopback
        except ValueError:
            return False


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status, self.message = status, message


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = PATIENCE_SECONDS

    def __init__(self, arrival: Arrival, server: _Server) -> None:
        self.received = io.BytesIO(arrival.received)
        super().__init__(arrival.connection, arrival.address, server)

    def handle(self) -> None:
        """The head is read from what the lobby received."""
        rest, self.rfile = self.rfile, self.received
        with rest as self.rest:
            self.handle_one_request()

    def _read(self, length: int) -> bytes:
        start = self.received.read(length)
        return start + self.rest.read(length - len(start))

    def do_GET(self) -> None:
        try:
            path, _, query = self.path.partition("?")
            self._admit(parse_qs(query).get("token", [""])[0])
            if path != "/":
                raise _Refused(HTTPStatus.NOT_FOUND, "there is only one page, at /")
            self._send(HTTPStatus.OK, "text/html", self.server.page)
        except _Refused as refusal:
            self._send(refusal.status, "text/plain", refusal.message.encode())

    def do_POST(self) -> None:
        try:
            self._admit(self.headers.get("X-Token", ""))
            request = self._request()
            if not (route := self.server.routes.get(self.path.removeprefix("/"))):
                raise _Refused(HTTPStatus.NOT_FOUND, "there is no such question")
            self._send_json(HTTPStatus.OK, route(request))
        except _Refused as refusal:
            self._send_json(refusal.status, {"error": {"message": refusal.message}})
        except OSError:
            raise
        except Exception as error:
            message = f"tilescope failed on this input ({type(error).__name__})"
            hint = "this is a bug; the server's terminal has the traceback"
            self._send_json(
                HTTPStatus.INTERNAL_SERVER_ERROR, {"error": {"message": message, "hint": hint}}
            )
            raise

    def _admit(self, token: str) -> None:
        host = self.headers.get("Host", "")
        if not self.server.is_ours(host):
            raise _Refused(HTTPStatus.FORBIDDEN, "this server does not go by that host name")
        if self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise _Refused(HTTPStatus.FORBIDDEN, "this server answers only its own page")
        if not hmac.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            raise _Refused(
                HTTPStatus.FORBIDDEN,
                "the token is missing or out of date: open the URL that tilescope printed",
            )

    def _request(self) -> Json:
        declared = self.headers.get("Content-Length", "")
        if not (declared.isascii() and declared.isdigit() and len(declared) < 20):
            raise _Refused(HTTPStatus.LENGTH_REQUIRED, "the request does not state its length")
        if (length := int(declared)) > BODY_BYTES:
            self._drain(min(length, _DRAINED_BYTES))
            raise _Refused(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"the text is too large: {length:,} bytes, and the limit is {BODY_BYTES:,}",
            )
        try:
            request = json.loads(self._read(length))
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            raise _Refused(HTTPStatus.BAD_REQUEST, "the request is not a JSON object")
        return request

    def _drain(self, length: int) -> None:
        """A browser that is cut off while sending reports a network error, not our answer."""
        while length > 0 and (chunk := self._read(min(length, 1 << 16))):
            length -= len(chunk)

    def _send_json(self, status: HTTPStatus, answer: Json) -> None:
        self._send(status, "application/json", json.dumps(answer, separators=(",", ":")).encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}
        for name, value in {**_HEADERS, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Say nothing: the request line holds the token."""
