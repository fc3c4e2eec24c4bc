"""`tilescope diff`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from tilescope.cli.common import (
    Reading,
    json_option,
    output_option,
    progress,
    reading_options,
    say,
    say_json,
)
from tilescope.cli.print import file_hints, layout_option
from tilescope.errors import Error, Missing

if TYPE_CHECKING:
    from tilescope.tensors.diff.compare import Diff
    from tilescope.tensors.files.binary import Loaders
    from tilescope.tensors.tensor import Tensor

    Compare = Callable[[Tensor, Tensor], Diff]

_WORTH_A_PROGRESS_BAR = 1 << 25


@click.command()
@click.argument("got")
@click.argument("want")
@click.option("--rtol", type=float, help="Relative tolerance. [default: by dtype, as in torch]")
@click.option("--atol", type=float, help="Absolute tolerance. [default: by dtype, as in torch]")
@click.option("--equal-nan", is_flag=True, help="Let NaN match NaN.")
@layout_option
@output_option
@json_option
@reading_options
def command(
    got: str,
    want: str,
    layout: str | None,
    output: str | None,
    as_json: bool,
    reading: Reading,
    **tolerance: Any,
) -> int:
    """Compare two tensors, draw where they differ, and say why. Exit status 1: they differ.

    GOT and WANT are files as for `print`. Two .safetensors or .npz files are compared key by key.

    \b
    Example:
      tilescope diff examples/got.csv examples/want.csv --layout examples/accumulator.ttgir
    """
    from tilescope.jobs.tensor_files import open_tensors
    from tilescope.tensors.diff.compare import compare

    try:
        hints, needs_shape = file_hints(reading, layout), False
    except Missing as missing:
        if missing.option != "shape":
            raise
        hints, needs_shape = file_hints(reading, None), True

    def compared(a: Tensor, b: Tensor) -> Diff:
        tile = (file_hints(reading, layout, a.shape) if needs_shape else hints).layout
        with progress("Comparing", a.layout.points, _WORTH_A_PROGRESS_BAR) as advance:
            return compare(a, b, layout=tile, progress=advance, **tolerance)

    ours, theirs = open_tensors(got, hints), open_tensors(want, hints)
    if len(ours) == len(theirs) == 1 and ("" in {*ours, *theirs} or set(ours) == set(theirs)):
        a, b = _same_rank(*(load() for load in (*ours.values(), *theirs.values())))
        return _report(compared(a, b), (a, b), (got, want), output, as_json)
    if output or "" in {*ours, *theirs}:
        raise Error("one tensor of each file is needed here", hint="pick it with FILE:KEY")
    return _report_keys(ours, theirs, compared, as_json)


def _same_rank(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """A flat file, such as a raw dump or one line of CSV, takes the other's shape."""
    from tilescope.jobs.tensor_files import reshaped

    if a.shape != b.shape and a.layout.points == b.layout.points:
        if len(a.shape) == 1:
            return reshaped(a, b.shape), b
        if len(b.shape) == 1:
            return a, reshaped(b, a.shape)
    return a, b


def _report(
    found: Diff,
    tensors: tuple[Tensor, Tensor],
    names: tuple[str, str],
    output: str | None,
    as_json: bool,
) -> int:
    if as_json:
        say_json(_as_json(found))
    else:
        say(str(found))
    if output or (found.mismatches and not as_json and found.elements > 1):
        from tilescope.api.pictures import draw
        from tilescope.cli.show import present
        from tilescope.jobs.diff import mismatch_scene, page_scene

        is_page = (output or "").lower().endswith((".html", ".htm"))
        scene = page_scene(found, *tensors) if is_page else mismatch_scene(found)
        if output:
            lines = [line.strip().removesuffix(".") + "." for line in str(found).splitlines()]
            notes = (*lines, *scene.notes)
            if is_page:  # It shows only a few lines at a time, and wraps them.
                notes = (" ".join(note[0].upper() + note[1:] for note in notes),)
            scene = scene._replace(notes=notes, title=" against ".join(names))
        else:
            say("")
        present(draw(scene), output)
    return int(bool(found.mismatches))


def _report_keys(ours: Loaders, theirs: Loaders, compared: Compare, as_json: bool) -> int:
    from tilescope.core.axes import shape_text

    results: dict[str, dict[str, Any]] = {}
    for key in {**theirs, **ours}:
        if key not in ours or key not in theirs:
            text = f"Only {'got' if key in ours else 'want'} has this key."
            results[key] = {"problem": text}
        elif (a := ours[key]()).shape != (b := theirs[key]()).shape:
            text = f"The shapes differ: got {shape_text(a.shape)}, want {shape_text(b.shape)}."
            results[key] = {"problem": text}
        else:
            found = compared(a, b)
            results[key], text = _as_json(found), str(found)
        if not as_json:
            say(f"{key}: " + text.replace("\n  ", "\n").replace("\n", "\n    "))
    differing = sum(bool(result.get("mismatches", True)) for result in results.values())
    if as_json:
        say_json({"tensors": results})
    else:
        say(f"{differing:,} of {len(results):,} tensors differ.")
    return int(bool(differing))


def _as_json(found: Diff) -> dict[str, Any]:
    from tilescope.jobs.explain import formula

    def plain(value: Any) -> Any:
        finite = not isinstance(value, float) or math.isfinite(value)
        return value if finite and not isinstance(value, complex) else str(value)

    names: tuple[str, ...] = (
        "mismatches",
        "elements",
        "rtol",
        "atol",
        "nans",
        "infinities",
        "bits",
        "findings",
    )
    names += ("cause", "unexplained")
    worsts = {"worst_absolute": found.worst_absolute, "worst_relative": found.worst_relative}
    return {
        **{name: vars(found)[name] for name in names},
        **{k: w and {f: plain(v) for f, v in w._asdict().items()} for k, w in worsts.items()},
        "source": found.source and formula(found.source),
    }
