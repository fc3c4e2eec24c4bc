"""Run NVIDIA's tools, and say so when one is missing or fails."""

import os
import subprocess
from pathlib import Path


class Unavailable(Exception):
    """A tool or the GPU is missing."""


def run(command, given=(), seconds=None):
    name, text = Path(command[0]).name, "".join(f"{line}\n" for line in given)
    # ncu would write its numbers in the manner of the locale.
    plain = {**os.environ, "LC_ALL": "C"}
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words, input=text, capture_output=True, text=True, env=plain, timeout=seconds
        )
    except OSError as error:
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{name} was stopped after {seconds} seconds") from None
    if done.returncode:
        raise Unavailable(f"{name} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout.splitlines()
