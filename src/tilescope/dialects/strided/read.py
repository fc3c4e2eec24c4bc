"""Read a view written in Python, alone, in a few assignments, or on one line of a log."""

import re
from functools import partial

from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.strided import SIGNS
from tilescope.dialects.strided.view import View
from tilescope.dialects.strided.vocabulary import VOCABULARY
from tilescope.errors import Error, Span, TooLarge, located
from tilescope.interpreter.program import Binding, Program, describe, run

_CONTINUATION = re.compile(r"(?m)^([^#\n]*)\n(?=[ \t]*\.[A-Za-z])")


def read(text: str, options: Options) -> Document:
    views: dict[str, Binding] = {}
    for _, name, binding, _ in _program(text, options).outermost():
        is_last = name or all(binding.span.start > view.span.start for view in views.values())
        if not (name or views) or (is_last and _is_view(binding)):
            views.pop(name or "view", None)  # The main one is the last.
            views[name or "view"] = binding
    if not views:
        raise Error("there is no view in the text", Span(text, 0, len(text)), "try tensor(4, 6).T")
    builders = {name: partial(_layout, binding) for name, binding in views.items()}
    return Document(LazyLayouts(builders), main=(list(views)[-1],))


def _program(text: str, options: Options) -> Program:
    try:
        return run(text, VOCABULARY, "python", options.defines)
    except TooLarge:
        raise
    except Error as error:
        try:
            return run(_without_log(text), VOCABULARY, "python", options.defines)
        except Error:
            raise error from None


def _without_log(text: str) -> str:
    """The one chain in `text`, unless it is assigned to a name that other lines use."""
    lines = _CONTINUATION.sub(r"\1", text).split("\n")
    found = [(at, sign) for at, line in enumerate(lines) if (sign := re.search(SIGNS, line))]
    if len(found) != 1:
        return text
    at, sign = found[0]
    name = re.search(r"\b(\w{1,64}) ?= ?$", lines[at][: sign.start()][-80:])
    if name and any(re.search(rf"\b{name[1]}[.[]", line) for line in lines[at + 1 :]):
        return text
    return "\n" * at + lines[at][sign.start() :]


def _is_view(binding: Binding) -> bool:
    """One that fails counts, so that its error is shown if it is the one asked for."""
    if isinstance(outcome := binding.outcome(), Error):
        return not re.match(r"print\b", binding.span.text[binding.span.start : binding.span.end])
    return isinstance(outcome, View)


def _layout(binding: Binding) -> Layout:
    view = binding.value()
    if not isinstance(view, View):
        raise Error(f"this is {describe(view)}, not a view", binding.span)
    with located(binding.span):
        return view.layout()
