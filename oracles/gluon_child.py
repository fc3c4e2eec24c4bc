"""Let Triton's front end run Gluon kernels, and report the type of each variable that they bind.

Standard input is a JSON list of `{"text": source, "target": [...], "options": {...}}`. Each line of
output holds, for one of them, `{name: {"shape", "linear"}}` of the variables that its function
`kernel` bound before any error. Run as a child process: Triton aborts on bad input.
"""

import json
import os
import resource
import runpy
import sys
import tempfile
from pathlib import Path

from triton._filecheck import run_parser
from triton.backends.compiler import GPUTarget
from triton.compiler.code_generator import CodeGenerator
from triton.experimental.gluon import language as gl

from triton_child import answer_for  # isort: skip


def described(value, builder):
    if isinstance(value, gl.tensor | gl.shared_memory_descriptor) and value.shape:
        shape = [int(size) for size in value.shape]
        return {"shape": shape, **answer_for(value.type.layout._to_ir(builder), shape, builder)}
    return None


def report(request, out):
    set_value = CodeGenerator.set_value

    def watched(generator, name, value):
        if found := described(value, generator.builder):
            print(json.dumps([name, found]), file=out, flush=True)
        set_value(generator, name, value)

    CodeGenerator.set_value = watched
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.py")).write_text(request["text"])
        kernel = runpy.run_path(str(path))["kernel"]
        run_parser(kernel, kwargs=request["options"], target=GPUTarget(*request["target"]))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["LLVM_DISABLE_SYMBOLIZATION"] = "1"
    for request in json.load(sys.stdin):
        with tempfile.TemporaryFile("w+") as out:
            if not os.fork():
                try:
                    report(request, out)
                finally:
                    os._exit(0)
            os.wait()
            out.seek(0)
            print(json.dumps(dict(map(json.loads, out))), flush=True)
    os._exit(0)
