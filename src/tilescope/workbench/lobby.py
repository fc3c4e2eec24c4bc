"""Where connections wait until they have sent a request's head, so that none holds a worker."""

import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

PATIENCE_SECONDS = 30
_MOST_WAITING = 128
"""Past this the oldest is closed, so that idle connections cannot use up the process's files."""
_LONGEST_HEAD = 1 << 16
_POLL_SECONDS = 0.05


class Arrival(NamedTuple):
    connection: socket.socket
    address: Any
    received: bytearray
    """The head of the request, and perhaps the start of its body."""
    deadline: float


class Lobby:
    def __init__(self, listener: socket.socket, admit: Callable[[Arrival], None]) -> None:
        self._listener, self._admit = listener, admit
        self._waiting: dict[Any, Arrival] = {}
        self._selector = selectors.DefaultSelector()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.is_set():
            for key, _ in self._selector.select(_POLL_SECONDS):
                if key.fileobj is self._listener:
                    self._accept()
                else:
                    self._receive(self._waiting[key.fileobj])
            for arrival in list(self._waiting.values()):
                if len(self._waiting) > _MOST_WAITING or arrival.deadline < time.monotonic():
                    self._leave(arrival).close()
        for arrival in list(self._waiting.values()):
            self._leave(arrival).close()
        self._selector.close()

    def _accept(self) -> None:
        with suppress(OSError):  # The client has gone again.
            connection, address = self._listener.accept()
            connection.setblocking(False)
            deadline = time.monotonic() + PATIENCE_SECONDS
            self._waiting[connection] = Arrival(connection, address, bytearray(), deadline)
            self._selector.register(connection, selectors.EVENT_READ)

    def _receive(self, arrival: Arrival) -> None:
        try:
            chunk = arrival.connection.recv(_LONGEST_HEAD)
        except BlockingIOError:
            return
        except OSError:
            chunk = b""
        arrival.received.extend(chunk)
        if b"\n\r\n" in arrival.received or b"\n\n" in arrival.received:
            self._leave(arrival)
            self._admit(arrival)
        elif not chunk or len(arrival.received) > _LONGEST_HEAD:
            self._leave(arrival).close()

    def _leave(self, arrival: Arrival) -> socket.socket:
        self._selector.unregister(arrival.connection)
        return self._waiting.pop(arrival.connection).connection
