"""The `tilescope` command. It imports almost nothing until it can handle Ctrl-C."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from tilescope.jobs.status import BAD_INPUT, CANNOT_TELL, FINE

__all__ = ["FINE", "main", "run"]

_INTERRUPTED = 130


def run() -> int:
    """The process's entry point: `main`, with the settings that make a short run shorter."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    # BLAS starts a thread for each core as NumPy loads, and no command multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    status = main()
    gc.freeze()  # Spares a last collection over everything.
    return status


def _interrupt(_number: int, frame: FrameType | None) -> None:
    """An import that is interrupted can fail with any error, so there the process just ends."""
    while frame:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            os._exit(_INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        return _status(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED


def _status(arguments: Sequence[str] | None) -> int:
    from tilescope.cli import streams
    from tilescope.cli.group import invoked
    from tilescope.errors import CannotTell, Error, printable, quoted

    streams.stand_in_for_closed()
    try:
        status = invoked(arguments)
        with streams.answering():
            sys.stdout.flush()
        return status
    except Error as error:
        refusal = error
    except MemoryError:
        refusal = Error("there is not enough memory for this input")
    except OSError as error:
        about = f"{quoted(str(error.filename), 200)}: " if error.filename else ""
        refusal = Error(f"{about}{error.strerror or error}")
    try:
        sys.stdout.flush()
    except OSError:
        streams.discard(sys.stdout)
    unknown = isinstance(refusal, CannotTell)
    streams.remark(printable(f"{'cannot tell' if unknown else 'error'}: {refusal}"))
    return CANNOT_TELL if unknown else BAD_INPUT
