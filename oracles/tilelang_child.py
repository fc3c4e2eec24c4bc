"""Ask real TileLang about source that we wrote. Run as a child process, since it loads its own TVM.

Standard input is a JSON list of `{"source": text, "lower": bool}`, where the source ends in an
expression. The file named by the one argument gets a list of `{"printed", "places", "live"}` or
`{"refused": why}`. Places are offsets, or [thread, register] for each copy, in row-major order;
`live` has ours, from the object itself.
"""

import ast
import json
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import tvm_ffi  # noqa: F401  It must look for torch before the stand-in is there.
from support.tilelang_places import places as our_places

import tilescope as ts

# TileLang imports torch, whose usual build is gigabytes of CUDA, but compiles without using it.
torch = MagicMock(__version__="2.13.0", Tensor=type("Tensor", (), {}), dtype=type("dtype", (), {}))
torch.version.hip = torch.version.cuda = None
torch.cuda.is_available.return_value = torch.backends.mps.is_available.return_value = False
for module in ("torch", "torch.utils", "torch.utils.dlpack", "torch.utils.cpp_extension"):
    sys.modules[module] = torch

import tilelang  # noqa: E402
import tilelang.language as T  # noqa: E402
from tilelang import tvm  # noqa: E402

NAMES = {
    **vars(tilelang.layout),
    "make_mma_swizzle_layout": T.make_mma_swizzle_layout,
    "T": SimpleNamespace(**{**vars(T), "alloc_shared": tvm.tirx.decl_buffer}),
}
ON_ARRAYS = SimpleNamespace(**vars(np), shift_left=np.left_shift, shift_right=np.right_shift)


def made(source):
    *statements, last = ast.parse(source).body
    names = dict(NAMES)
    exec(compile(ast.Module(statements, []), "source", "exec"), names)
    return eval(compile(ast.Expression(last.value), "source", "eval"), names)


def places(layout):
    is_fragment = isinstance(layout, T.Fragment)
    sizes = [*map(int, layout.get_input_shape()), int(layout.replicate_size) if is_fragment else 1]
    *element, copy = np.indices(sizes)
    names = {f"_{chr(ord('i') + i)}": values for i, values in enumerate(element)}

    def table(expression):
        return (eval(str(expression), {**names, "_rep": copy, "T": ON_ARRAYS}) + 0 * copy).ravel()

    flat = 0 * copy.ravel()
    for index, size in zip(layout.index, layout.get_output_shape(), strict=True):
        flat = flat * int(size) + table(index)
    if not is_fragment:
        return flat.tolist()
    return np.stack([table(layout.thread), flat], -1).reshape(-1, sizes[-1], 2).tolist()


def lower(layout):
    """Compile a kernel that copies a tile through a buffer with this layout, as far as CUDA C."""
    shape, is_fragment = tuple(map(int, layout.get_input_shape())), isinstance(layout, T.Fragment)
    threads = int(layout.get_thread_size()) if is_fragment else 32
    allocate = T.alloc_fragment if is_fragment else T.alloc_shared

    @T.prim_func
    def copy(a: T.Tensor(shape, "float16"), b: T.Tensor(shape, "float16")):
        with T.Kernel(1, threads=threads):
            tile = allocate(shape, "float16")
            T.annotate_layout({tile: layout})
            T.copy(a, tile)
            T.copy(tile, b)

    with tvm.target.Target({"kind": "cuda", "arch": "sm_80"}) as target:
        assert "__global__" in tilelang.lower(copy, target=target).kernel_source


def read_live(layout):
    with suppress(ts.Error):
        return our_places(ts.parse(layout))


def answer(question):
    try:
        layout = made(question["source"])
        if question["lower"]:
            lower(layout)
    except Exception as error:
        return {"refused": repr(error)}
    return {"printed": repr(layout), "places": places(layout), "live": read_live(layout)}


Path(sys.argv[1]).write_text(json.dumps(list(map(answer, json.load(sys.stdin)))))
