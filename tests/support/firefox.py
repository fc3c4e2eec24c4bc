"""The system's Firefox, driven over Marionette on loopback. Playwright needs a build of its own."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

PROGRAMS = ("firefox-esr", "firefox")


class Marionette:
    """A message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self._received()  # The greeting.
        self.command("WebDriver:NewSession", capabilities={})
        self.command("WebDriver:SetTimeouts", script=120_000)

    def _received(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has gone"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def command(self, name, **parameters):
        message = json.dumps([0, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._received()
        assert not error, error
        return result

    def evaluate(self, body, *args):
        """Run the body of an async function in the page."""
        script = f"return (async () => {{ {body} }})()"
        return self.command("WebDriver:ExecuteScript", script=script, args=args)["value"]


@contextmanager
def firefox(program, profile):
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port, end = profile / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < end, "Firefox did not start"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 180) as connection:
                yield Marionette(connection.makefile("rwb"))
        finally:
            process.terminate()
