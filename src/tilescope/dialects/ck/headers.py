"""What a CK header counts on without including it: its umbrella, and the macros of the config."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from tilescope.core.gpus import Target
from tilescope.dialects.macros import reading_for
from tilescope.errors import Error
from tilescope.interpreter.reading import READING
from tilescope.syntax.cpp.headers import Headers
from tilescope.syntax.cpp.preprocess import Conditions, preprocess
from tilescope.syntax.tokens import integer_literal

_UNDER_AN_UMBRELLA = re.compile(r"/ck_tile/ops/(\w+)/")
_CONFIGS = {"ck_tile/": "ck_tile/core/config.hpp", "ck/": "ck/ck.hpp"}
# For want of the config itself: what it sets to something else than 0, on some chip or ROCm.
_NOT_ALWAYS_ZERO = re.compile(
    r"CK_TILE_(\w*(_DEFAULT|_WA|WORKAROUND\w+|_USE_TUPLE|_PER_BLOCK|_PER_CU|_DWORD)(?<!CAP_DEFAULT)"
    r"|USE_(AMD_\w+|PK4\w+|OCP_FP8|LAUNCH_BOUNDS|\w*BUILTIN\w*)|FLOAT_TO_\w+|TIME_KERNEL"
    r"|EXPERIMENTAL_(BLOCK_SYNC|USE_BUFFER_(STORE|ATOMIC))\w+|REFERENCE_MOE\w+)"
)
_MOST_DIRECTIVES = 1_500
"""Several times what CK's have. A longer config counts as not found."""
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w+)(?:[^\n\\]|\\.|\\\n)*+")
_DEFINED = re.compile(r"#[ \t]*define[ \t]+(CK_\w+)")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)")


def umbrellas_of(file: Path | None) -> list[str]:
    """A header of an op is compiled only through these, and uses their types."""
    found = _UNDER_AN_UMBRELLA.search(file.absolute().as_posix()) if file else None
    return [f"ck_tile/ops/{op}.hpp" for op in (found[1], "gemm")] if found else []


def config_of(headers: Headers | None) -> str:
    """The text of each config that the code would include, as far as it is there."""
    if not headers:
        return ""
    code = headers.main.text + headers.code
    used = (name for root, name in _CONFIGS.items() if re.search(f'["<]{root}', code))
    config = "\n".join(filter(None, map(headers.text_of, used)))
    return config if config.count("#") <= _MOST_DIRECTIVES else ""


def configured(
    text: str, target: Target, defines: Mapping[str, int | str]
) -> tuple[Conditions, Callable[[str], object]]:
    """The macros of the chip and the config; and a test for those that must not count as 0."""
    chip, reading = reading_for(target), READING.get()
    config = config_of(reading.headers if reading else None)
    own = frozenset(_DEFINED.findall(text))
    given = tuple(pair for pair in defines.items() if pair[0].isidentifier() and pair[0] in config)
    macros, doubtful = _macros(config, target, given, own)
    unsettled = doubtful.__contains__ if config else _NOT_ALWAYS_ZERO.fullmatch
    return Conditions(macros, chip.unset), lambda name: name not in own and unsettled(name)


@lru_cache(maxsize=4)
def _macros(
    config: str, target: Target, given: tuple[tuple[str, int | str], ...], own: frozenset[str]
) -> tuple[dict[str, int], set[str]]:
    """Its integers; and the macros that depend on what only the build knows, as ROCm's version."""
    chip = reading_for(target)
    macros, doubtful = dict(chip.macros), set[str]()
    for group in _groups(config):
        names = set(_DEFINED.findall(group)) - own - dict(given).keys()
        for name in sorted(names):
            conditions = Conditions(macros, chip.unset)
            try:
                words = [t.text for t in preprocess(f"{group}\n{name}", dict(given), conditions)]
            except Error:
                words, conditions.assumed = [], {"": None}
            if conditions.assumed.keys() - names:
                doubtful.add(name)
            elif len(words) == 1 and (value := integer_literal(words[0], octal=True)) is not None:
                macros[name] = value
    return macros, doubtful


def _groups(config: str) -> Iterator[str]:
    """Each outermost directive, an `#if` with all up to its `#endif`."""
    lines, depth = [], 0
    for found in _DIRECTIVE.finditer(_COMMENT.sub(" ", config)):
        lines.append(found[0])
        depth += found[1].startswith("if") - (found[1] == "endif")
        if depth <= 0:
            yield "\n".join(lines)
            lines, depth = [], 0
