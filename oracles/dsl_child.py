"""Trace random pieces with the CuTe DSL, which needs no GPU for that: SEED COUNT FILE."""

import json
import os
import re
import sys
from pathlib import Path

from random_dsl import cases
from support.dsl_answers import HEADER, INDICES

os.environ.update(CUTE_DSL_DRYRUN="1", CUTE_DSL_DISABLE_FILE_CACHING="1", CUTE_DSL_ARCH="sm_100a")

from cutlass import cute
from cutlass.cutlass_dsl import CuTeDSL


class Traced(BaseException):
    """There is nothing to compile."""


def answer(value):
    if isinstance(value, cute.TiledMma):
        return {x: str(getattr(value, f"tv_layout_{x}_tiled")) for x in "ABC"}
    if isinstance(value, cute.TiledCopy):
        return {"S": str(value.layout_src_tv_tiled), "D": str(value.layout_dst_tv_tiled)}
    if isinstance(value, cute.Layout | cute.ComposedLayout):
        return str(value)
    if not isinstance(value, cute.Tensor):
        return None
    found, kind = {"layout": str(value.layout)}, str(value.type)
    if "coord_tensor" in kind:
        found["start"] = kind.split('"')[1]
    elif "memref" in kind:
        found["bits"] = value.element_type.width
    if swizzle := re.search(r', (S<[1-9][\d,]+>), "', kind):
        found["swizzle"] = swizzle[1]
    return found


def traced(text):
    arch = "sm_120a" if "sm120" in text else "sm_90a" if "sm90." in text else "sm_100a"
    CuTeDSL._get_dsl().envar.arch = arch
    found, types = {}, {}

    def host():
        names = {}
        try:
            exec(HEADER + INDICES + text, names)
        except Exception as refusal:  # What it bound before still counts.
            print(repr(refusal)[:200], file=sys.stderr)
        found.update((name, known) for name, value in names.items() if (known := answer(value)))
        types.update((name, str(names[name].type)) for name in found)
        raise Traced

    try:
        cute.compile(cute.jit(preprocess=False)(host))
    except Traced:
        return {"text": text, "answers": found, "types": types}


if __name__ == "__main__":
    rows = map(traced, cases(int(sys.argv[1]), int(sys.argv[2])))
    Path(sys.argv[3]).write_text("".join(json.dumps(row) + "\n" for row in rows))
