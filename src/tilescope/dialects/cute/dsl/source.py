"""Find the layouts that a piece of Python builds."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilescope.dialects.cute.code import Found, built_values
from tilescope.dialects.cute.dsl.transfers import with_coordinates
from tilescope.dialects.cute.dsl.vocabulary import dsl_vocabulary
from tilescope.dialects.cute.printed import parse_printed
from tilescope.dialects.document import Options
from tilescope.errors import Error, Missing
from tilescope.interpreter.values import missing

_TENSOR_PARAMETER = re.compile(r"\b(\w+)\s*:\s*(?:Optional\[)?cute\.Tensor\b")
_HOW_TO_GIVE = "a tensor is given as -D '{}=tensor(f16, (1024, 512, 1), major=1)'"


def python_values(text: str, options: Options, wanted: Callable[[Any], bool]) -> Found:
    """As `built_values`. A define may be a tensor as the DSL prints it."""
    printed = {
        name: parse_printed(value)
        for name, value in options.defines.items()
        if isinstance(value, str) and value.startswith("tensor<")
    }
    options = replace(options, defines={**options.defines, **printed})
    found = built_values(text, dsl_vocabulary(text, options), "python", options, wanted)
    tensors = set(_TENSOR_PARAMETER.findall(text))
    return found._replace(values={name: _shown(x, tensors) for name, x in found.values.items()})


def _shown(value: Any, tensors: set[str]) -> Any:
    if isinstance(value, Missing) and value.option == "defines":
        return _asking_for_tensors(value, tensors)
    try:
        return with_coordinates(value)
    except Error as error:
        return error


def _asking_for_tensors(error: Missing, tensors: set[str]) -> Missing:
    """Ask for `a`, rather than for `a.element_type` and `a.shape[0]`; and not yet for a thread."""
    roots = [name.partition(".")[0] for name in error.names]
    if not (first := next((root for root in roots if root in tensors), None)):
        return error
    pairs = zip(roots, error.names, strict=True)
    names = (root if root in tensors else name for root, name in pairs if root[-3:] != "Idx")
    whole = missing(names, error.span)
    whole.hint = f"{whole.hint}; {_HOW_TO_GIVE.format(first)}"
    return whole
