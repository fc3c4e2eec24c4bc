"""Ask the Triton wheel about layouts. Run as a child process: Triton aborts on bad input.

Each line of standard input is `{"attribute" or "gluon": text, "shape": [...]}`. Each line of
output is `{"linear": str(LinearLayout), "printed": the attribute as Triton prints it}`, or
`{"refused": why}`. Python's `to_linear_layout` leaves out several encodings, so the wheel's C++
functions are called directly.
"""

import ctypes
import json
import os
import resource
import sys
import tempfile

from triton._C import libtriton
from triton.experimental.gluon import language as gl

LIBRARY = ctypes.CDLL(libtriton.__file__)
POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t


def function(symbol, result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)((symbol, LIBRARY))


parse_attribute = function(
    "_ZN4mlir14parseAttributeEN4llvm9StringRefEPNS_11MLIRContextENS_4TypeEPmb",
    POINTER, ctypes.c_char_p, SIZE, POINTER, POINTER, POINTER, ctypes.c_bool,
)  # fmt: skip
to_linear_layout = function(
    "_ZN4mlir6triton3gpu29toLinearLayoutIgnoringPaddingEN4llvm8ArrayRefIlEENS_9AttributeE",
    None, POINTER, POINTER, SIZE, POINTER,
)  # fmt: skip
context_of = function("_ZNK4mlir9Attribute10getContextEv", POINTER, POINTER)
to_string = function("_ZNK4mlir6triton12LinearLayout8toStringB5cxx11Ev", None, POINTER, POINTER)


def native(thing):
    """The address of the C++ object in a nanobind instance, whose header holds its offset."""
    return id(thing) + ctypes.c_int32.from_address(id(thing) + object().__sizeof__()).value


def answer(request, builder):
    made = builder.get_auto_layout()
    if "gluon" in request:
        made = eval(request["gluon"], {"gl": gl})._to_ir(builder)
    else:
        text = request["attribute"].encode()
        parsed = parse_attribute(text, len(text), context_of(native(made)), None, None, False)
        if not parsed:
            raise ValueError("the parser refused it")
        POINTER.from_address(native(made)).value = parsed
    return answer_for(made, request["shape"], builder)


def answer_for(made, shape, builder):
    layout, string = ctypes.create_string_buffer(1 << 14), (SIZE * 4)()
    sizes = (ctypes.c_int64 * len(shape))(*shape)
    to_linear_layout(layout, sizes, len(shape), POINTER.from_address(native(made)).value)
    to_string(string, layout)
    typed = str(builder.get_distributed_ty(builder.get_half_ty(), shape, made))
    printed = typed.partition(", ")[2].removesuffix(">")
    return {"linear": ctypes.string_at(string[0], string[1]).decode(), "printed": printed}


def serve(requests, builder):
    """Answer in a fork, and in another after each request that kills one."""
    while requests:
        with tempfile.TemporaryFile("w+") as answers, tempfile.TemporaryFile("w+") as log:
            if not os.fork():
                os.dup2(log.fileno(), 2)
                for request in requests:
                    try:
                        reply = answer(request, builder)
                    except Exception as error:
                        log.seek(0)
                        reply = {"refused": f"{error!r} {log.read()[-300:]}"}
                    log.seek(0), log.truncate()
                    print(json.dumps(reply), file=answers, flush=True)
                os._exit(0)
            os.wait()
            answers.seek(0), log.seek(0)
            lines = answers.readlines()
            if len(lines) < len(requests):
                lines.append(json.dumps({"refused": f"aborted: {log.read()[-300:]}"}) + "\n")
        sys.stdout.writelines(lines)
        sys.stdout.flush()
        requests = requests[len(lines) :]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["LLVM_DISABLE_SYMBOLIZATION"] = "1"
    context = libtriton.ir.context()
    libtriton.ir.load_dialects(context)
    builder = libtriton.gluon_ir.GluonOpBuilder(context)
    serve([json.loads(line) for line in sys.stdin], builder)
    os._exit(0)  # The bindings report their own leaks at an orderly exit.
