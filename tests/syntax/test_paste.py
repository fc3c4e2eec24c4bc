import numpy as np
import pytest

import tilescope as ts
from tilescope import limits
from tilescope.syntax.paste import cleaned, decoded

TEXTS = {
    "triton": "#b = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8],\n"
    "  warpsPerCTA = [4, 1], order = [1, 0]}>\n%0 = arith.constant : tensor<16x32xf16, #b>",
    "spec": "Tile: [T,R] -> [Y,X]\nT: [[0,2],[1,0]]\nR: [[0,1]]",
    "cute": "Sw<2,2,3> o _0 o (_8,_32):(_32,_1)",
    "cute c++": "using L = Layout<Shape<_4,_8>,\n  Stride<_8,_1>\n>;",
    "ck": "auto d = make_naive_tensor_descriptor(\n  make_tuple(4, 8), make_tuple(9, 1));",
    "strided": "tensor(4, 6).permute(1, 0)",
}


def each_line(prefix):
    return lambda text: "\n".join(prefix + line for line in text.split("\n"))


DAMAGE = {
    "crlf": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "bom": lambda text: "\ufeff" + text,
    "nbsp": lambda text: text.replace(" ", "\xa0"),
    "ansi": lambda text: f"\x1b[1;32m{text}\x1b[0m",
    "fence in prose": lambda text: f"Here is what I get:\n\n```cpp\n{text}\n```\nAny idea why?",
    "quoted fence": lambda text: each_line("> ")(f"```\n{text}\n```"),
    "quoted twice": each_line(">> "),
    "added lines": each_line("+"),
    "patch": lambda text: f"--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n-old line\n{each_line('+')(text)}",
    "rank": each_line("[rank3]: "),
    "logging": each_line("2026-01-02 03:04:05,678 INFO "),
    "glog": each_line("I0102 03:04:05.678901 4242 compiler.py:17] "),
    "ray": each_line("(Worker pid=4242) "),
    "indented": each_line("    "),
    "inside a log": lambda text: f"Compiling the kernel\nStep 3 of 7 done\n{text}\nAll finished",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("dialect", TEXTS)
def test_text_as_people_paste_it(dialect, damage):
    clean = TEXTS[dialect]
    assert np.array_equal(ts.parse(DAMAGE[damage](clean)).table(), ts.parse(clean).table())


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
def test_encodings(encoding):
    assert decoded("(4,8):(1,4) // café".encode(encoding)) == "(4,8):(1,4) // café"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize(
    "text", ["(4,\xa08):(1,4)", "1,\u22122", "8:1 # 中文", "1.38,-3.48", "8", ""]
)
def test_short_texts_of_few_letters_decode_exactly(text, encoding):
    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["a * 4\n+ b\n- c", "Shape<_4,\n_8\n>", "x\n> 3", "-x + 7"])
def test_operators_that_start_a_line_are_left_alone(text):
    assert cleaned(text) == text


def test_errors_keep_the_line_numbers_of_the_paste():
    with pytest.raises(ts.Error, match=r"line 4\)"):
        ts.parse("Look:\n```\n\n(4,8):(1,4,\n```")


def test_text_past_the_limit_is_refused():
    with pytest.raises(ts.TooLarge, match="limit"):
        ts.parse(" " * (limits.TEXT_CHARACTERS + 1))
