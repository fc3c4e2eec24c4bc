"""The child process that calls NVRTC, so that it can be stopped. It imports nothing of ours.

Arguments: the libraries to load, `--`, and NVRTC's options. It turns unit.cu into unit.ptx and
unit.cubin, and prints the log.
"""

import ctypes
import sys
from pathlib import Path


def main(arguments: list[str]) -> int:
    gap = arguments.index("--")
    nvrtc = [ctypes.CDLL(library) for library in arguments[:gap]][-1]
    options = [option.encode() for option in arguments[gap + 1 :]]
    program = ctypes.c_void_p()
    source = Path("unit.cu").read_bytes()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"unit.cu", 0, None, None)
    listed = (ctypes.c_char_p * len(options))(*options)
    failed = nvrtc.nvrtcCompileProgram(program, len(options), listed)

    def result(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    sys.stdout.buffer.write(result("ProgramLog").rstrip(b"\0"))
    if not failed:
        Path("unit.ptx").write_bytes(result("PTX").rstrip(b"\0"))
        Path("unit.cubin").write_bytes(result("CUBIN"))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
