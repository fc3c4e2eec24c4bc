"""Are two layouts the same? The verdict, and the verdict in words."""

from dataclasses import replace
from typing import Any

from tilescope.core import compare
from tilescope.core.axes import shape_text
from tilescope.core.compare import Verdict
from tilescope.core.layout import Layout
from tilescope.core.views import tensor_shape
from tilescope.dialects import as_layout
from tilescope.dialects.document import Options
from tilescope.dialects.pairs import read_pair


def compared(a: Any, b: Any) -> Verdict:
    """Text with no shape takes the other's."""
    first, second = read_pair(lambda o: as_layout(a, o), lambda o: as_layout(b, o), Options())
    verdict = compare.equal(first, second)
    if verdict.status == "proved" and (first.likely or second.likely):
        return Verdict("unknown", "they are equal with likely values, which were not given")
    if verdict.status != "refuted":
        return verdict
    from tilescope.analysis.near_miss import near_miss

    views = compare.shared_view(first, second)
    near = near_miss(*views) or _when_repeated(first, second)
    return replace(compare.counted(verdict, *views), near_miss=near)


def _when_repeated(first: Layout, second: Layout) -> str | None:
    from tilescope.analysis.near_miss import near_miss
    from tilescope.analysis.repetition import over_one_tile

    a, b = over_one_tile(first, second)
    if a is first and b is second:
        return None
    views = compare.shared_view(a, b)
    same = compare.same_function(*views).status == "proved"
    found = "every register holds the same element" if same else near_miss(*views)
    return found and f"repeated over a {shape_text(a.out_sizes)} tile: {found}"


def verdict_lines(verdict: Verdict, views: tuple[Layout, Layout]) -> list[str]:
    """`views` are the two layouts in the view that they share."""
    shape = " against ".join(dict.fromkeys(shape_text(tensor_shape(view)) for view in views))
    if verdict.status == "proved":
        return [f"equal at shape {shape} (proved: {verdict.method})"]
    if verdict.status == "unknown":
        return [f"cannot tell at shape {shape}: {verdict.method}"]
    likely = ", with likely values" * any(view.likely for view in views)
    lines = [f"not equal at shape {shape}{likely}"]
    if verdict.witness is None or verdict.values is None:
        lines.append(f"  {verdict.method}")
    else:
        first, second = (
            _named(view.outputs, value) for view, value in zip(views, verdict.values, strict=True)
        )
        place = _named(views[0].inputs, verdict.witness)
        lines.append(f"  at {place}: the first gives {first}, the second {second}")
    if verdict.differing is not None:
        lines.append(f"  they differ at {verdict.differing:,} of {views[0].points:,} points")
    return lines + [f"  near miss, {verdict.near_miss}"] * bool(verdict.near_miss)


def _named(axes: dict[str, int], values: tuple[int, ...] | None) -> str:
    if values is None:
        return "nothing (it is masked)"
    if "lane" not in axes and "offset" not in axes:
        return f"({', '.join(map(str, values))})"
    pairs = zip(axes.items(), values, strict=True)
    return ", ".join(
        f"{name} {value}" for (name, size), value in pairs if size > 1 or name != "block"
    )
