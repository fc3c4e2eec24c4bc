"""Launch one block of each kernel that is named: `python launcher.py NAME.json...`.

It imports little, since it is started once for each kernel, and again under Nsight Compute.
"""

import ctypes
import json
import sys
from pathlib import Path

ARENA_BYTES = 1 << 30
POINTER_SPACING = 1 << 24
MOST_DYNAMIC_SHARED = 8
"""The driver's number for that attribute of a function."""


def main(files):
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit("NVIDIA's driver is not installed")

    def call(name, *arguments):
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with CUDA error {status}")

    context, module, function, arena = (ctypes.c_void_p() for _ in range(4))
    size = ctypes.c_size_t(ARENA_BYTES)
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(arena), size)
    for file in map(Path, files):
        launch = json.loads(file.read_text())
        values = [bytearray.fromhex(value) for value in launch["arguments"]]
        for number, (position, offset) in enumerate(launch["pointers"], 1):
            address = arena.value + number * POINTER_SPACING
            values[position][offset : offset + 8] = address.to_bytes(8, "little")
        held = [ctypes.create_string_buffer(bytes(value)) for value in values]
        pointers = (ctypes.c_void_p * len(held))(*map(ctypes.addressof, held))
        shared = launch["shared_bytes"]
        call("cuMemsetD8_v2", arena, 0, size)
        call("cuModuleLoadData", ctypes.byref(module), file.with_suffix(".cubin").read_bytes())
        call("cuModuleGetFunction", ctypes.byref(function), module, launch["symbol"].encode())
        call("cuFuncSetAttribute", function, MOST_DYNAMIC_SHARED, shared)
        call("cuLaunchKernel", function, 1, 1, 1, *launch["block"], shared, None, pointers, None)
        call("cuCtxSynchronize")
        call("cuModuleUnload", module)


if __name__ == "__main__":
    main(sys.argv[1:])
