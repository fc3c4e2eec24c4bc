"""Record each operation of CuTe's algebra on its result, so that it can be explained later."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Step,
    domain_of,
    with_domain,
)
from tilescope.dialects.cute.algebra.tuples import text
from tilescope.errors import Error, Missing

F = TypeVar("F", bound=Callable[..., Any])

_TEMPLATED = ("upcast", "downcast")
_inner_steps: ContextVar[list[Step] | None] = ContextVar("inner_steps", default=None)


def operand_text(operand: Any, marks: bool = True) -> str:
    """As `text`, but a tiler that holds layouts is written `<a,b>`, as CuTe's manual does."""
    if isinstance(operand, tuple):
        parts = [operand_text(part, marks) for part in operand]
        if any(":" in part for part in parts):
            return f"<{', '.join(parts)}>"
    return text(operand, marks)


def call_text(name: str, operands: tuple[Any, ...], marks: bool = True) -> str:
    if name in _TEMPLATED:
        name, operands = f"{name}<{operands[-1]}>", operands[:-1]
    return f"{name}({', '.join(operand_text(operand, marks) for operand in operands)})"


def run_step(name: str, function: Callable[..., Any], *operands: Any) -> Any:
    """`function(*operands)`, with `made` set on the result if it is a layout."""
    outer, inner = _inner_steps.get(), list[Step]()
    token = _inner_steps.set(inner)
    try:
        result = function(*operands)
    except Missing:
        raise
    except Error as error:
        if inner_name := error.__dict__.get("operation"):
            # One with a place is an operand's own, and other layouts share it.
            if outer is None and inner_name != name and error.span is None:
                error.message = f"{name} needs a {inner_name} that fails: {error.message}"
        else:
            error.__dict__["operation"] = name
        raise
    finally:
        _inner_steps.reset(token)
    if not isinstance(result, CuteLayout | Composed | CuteTensor):
        return result
    step = Step(name, operands, result, tuple(inner))
    if outer is not None:
        outer.append(step)
    return replace(result, made=step)


def recorded(function: F) -> F:
    name = function.__name__.removesuffix("_layout")

    @wraps(function)
    def run(*operands: Any) -> Any:
        return run_step(name, function, *operands)

    return cast(F, run)


def on_domain(function: Callable[..., CuteLayout]) -> Callable[..., Any]:
    """Let an operation take a swizzled layout or a tensor, by applying it to the layout inside."""

    @wraps(function)
    def run(form: Any, *others: Any) -> Any:
        return with_domain(form, function(domain_of(form), *others))

    return run
