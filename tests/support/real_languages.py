"""Tables of `f(i, j)` from g++ and from CPython, and how ours compare with them."""

import itertools
import runpy
import subprocess

import tilescope as ts
from tilescope.interpreter.program import Vocabulary, evaluate

POINTS = list(itertools.product(range(8), repeat=2))
_HEAD = """
#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>
sigjmp_buf undefined;
template <class F> void table(F f) {
    if (sigsetjmp(undefined, 1)) { puts(" undefined"); return; }
    for (int at = 0; at < 64; ++at) {
        auto value = f(at / 8, at % 8);
        value < 0 ? printf("%lld ", (long long)value) : printf("%llu ", (unsigned long long)value);
    }
    puts("");
}
"""


def compiled_tables(programs, folder):
    """A table for each (text, function); or None where the behaviour is undefined."""
    calls = "".join(f"table([](int i, int j) {{ return {f}(i, j); }});\n" for _, f in programs)
    trap = (
        "for (int s : {SIGILL, SIGFPE, SIGTRAP}) signal(s, [](int) { siglongjmp(undefined, 1); });"
    )
    source, binary = folder / "programs.cpp", folder / "programs"
    texts = "\n".join(text for text, _ in programs)
    source.write_text(f"{_HEAD}{texts}\nint main() {{ {trap}\n{calls} }}\n")
    flags = ["-std=c++20", "-w", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    built = subprocess.run(["g++", *flags, source, "-o", binary], capture_output=True, text=True)
    assert not built.returncode, built.stderr[:3000]
    lines = subprocess.run([binary], capture_output=True, text=True, check=True).stdout.splitlines()
    return [None if "undefined" in line else list(map(int, line.split())) for line in lines]


def executed_tables(programs, folder):
    """The same for Python. None is a program that raises."""
    tables = []
    for text, name in programs:
        (script := folder / "program.py").write_text(text)
        try:
            function = runpy.run_path(str(script))[name]
            tables.append([function(*point) for point in POINTS])
        except (ArithmeticError, LookupError, NameError):
            tables.append(None)
    return tables


def verdicts(text, name, table, language):
    """`right`, `refused: ...` or `wrong: ...`; with the inputs varying, and with them constant."""

    def varying():
        dialect = "c" if language == "cpp" else "python"
        layout = ts.read(text, ranges={"i": 8, "j": 8}, dialect=dialect).pick(name)
        return [(layout(*point) or [None])[0] for point in POINTS], table

    def constant():
        return evaluate(f"{text}\n{name}(3, 6)", Vocabulary(), language), table[3 * 8 + 6]

    for read in (varying, constant):
        try:
            got, want = read()
            yield "right" if got == want else f"wrong: {got} for {want}"
        except ts.Error as error:
            yield f"refused: {error.message}"
