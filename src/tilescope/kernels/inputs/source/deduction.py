"""Template arguments that a launch leaves to be deduced, where plain pointers give them all."""

import re

from tilescope.kernels.inputs.source.effects import LaunchCall
from tilescope.kernels.inputs.source.lexemes import Lexemes, levels, lex, spelled, split, text_at
from tilescope.kernels.inputs.source.outline import SourceItem, parameter_of

_POINTER = re.compile(
    r"(const )?([\w:]+(?: (?!const\b)\w+)*)( const)? ?\*(?: ?const| ?__restrict\w*)*"
)
_CAST = re.compile(r"(?:reinterpret|static)_cast ?<(.*?)> ?\(.*|\(([\w :]+\*) ?\).*")


def deduced_callee(call: LaunchCall, kernel: SourceItem, host: SourceItem) -> Lexemes | None:
    """The kernel's name with every template argument."""
    given = [spelled(argument) for argument in call.template_arguments]
    pairs = list(zip(kernel.parameters, call.arguments, strict=False))
    for name, _ in kernel.template_parameters[len(given) :]:
        found = {_pointee(wanted.type, name, argument, host) for wanted, argument in pairs} - {""}
        if len(found) != 1:
            break
        given += found
    if len(given) == len(call.template_arguments):
        return None
    name = spelled(split(call.callee, "<", angles=False)[0])
    return lex(f"{name}<{', '.join(given)}>")


def _pointee(wanted: str, name: str, argument: Lexemes, host: SourceItem) -> str:
    """What `name` is, if `argument` is passed as `wanted`."""
    pattern = _POINTER.fullmatch(wanted)
    types = _types_of(argument, host) if pattern and pattern[2] == name else set()
    actual = _POINTER.fullmatch(types.pop().strip()) if len(types) == 1 else None
    if not (pattern and actual) or actual[2] == "auto":
        return ""
    constant = (actual[1] or actual[3]) and not (pattern[1] or pattern[3])
    return "const " * bool(constant) + actual[2]


def _types_of(argument: Lexemes, host: SourceItem) -> set[str]:
    if cast := _CAST.fullmatch(text := spelled(argument)):
        return {cast[1] or cast[2]}
    if tensor := re.fullmatch(r"\w+\.data_ptr<(\w+)>\(\)", text):
        return {f"{tensor[1]}*"}
    found = {type_ for name, type_ in host.parameters if name == text}
    for level in levels(host.body or ()):
        for statement in split(level, ";", angles=False):
            ends = [index + 1 for index, x in enumerate(statement) if x.text == "{" or x.directive]
            first, *others = split(statement[max(ends, default=0) :]) or [()]
            name, type_ = parameter_of(first)
            if name == text or any(text_at(x, 0) == "*" and text_at(x, 1) == text for x in others):
                found |= {type_} if name else set()
    return found
