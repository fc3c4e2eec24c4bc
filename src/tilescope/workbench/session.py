"""A set of tabs as a page: served with its questions open, or saved with them answered."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tilescope.dialects.table import READABLE
from tilescope.errors import Error
from tilescope.render.scene import Page
from tilescope.workbench import banks, compare, explain, following, gallery, scene
from tilescope.workbench.page import document
from tilescope.workbench.sources import KERNEL_KEY, Given, Json, Reader, error_json, is_of_layout

if TYPE_CHECKING:
    from tilescope.jobs.kernel.report import KernelReport
    from tilescope.workbench.kernel.watching import WatchedKernel
    from tilescope.workbench.server import Viewer


def _about_a_kernel(question: str, reader: Reader, request: Json) -> Json:
    from tilescope.workbench.kernel import questions

    answer: Json = getattr(questions, question)(reader, request)
    return answer


_QUESTIONS: dict[str, Callable[[Reader, Json], Json]] = {
    "scene": scene.scene,
    "possible": scene.possible,
    "options": following.options,
    "values": following.values,
    "explain": explain.explain,
    "copy": explain.copy,
    "banks": banks.banks,
    "steps": banks.steps,
    "fix": banks.fix,
    "compare": compare.compare,
    "gallery": gallery.gallery,
    **{
        question: partial(_about_a_kernel, question)
        for question in ("listing", "line", "requests", "remedy", "changed")
    },
}
SAVED_LAYOUTS = 64
"""Layouts of one text that a saved page can show."""
SAVED_INSTRUCTIONS = 256
"""Instructions of one access that a saved page can step through, besides the worst."""

_WINDOW_PIXELS, _WINDOW_CELL = 380, 48

_Answer = tuple[str, str | None, Json, Json]
"""The question, the name of the layout that it is about, its other arguments, and the answer."""


def _answer(reader: Reader, question: str, request: Json) -> Json:
    try:
        return _QUESTIONS[question](reader, request)
    except Error as error:
        source = request.get("source")
        text = source.get("text") if isinstance(source, dict) else ""
        return {"error": error_json(error, text if isinstance(text, str) else "")}


def _all_answers(reader: Reader, source: Json) -> Iterator[_Answer]:
    """Everything that the page can ask about a source without editing it."""

    def ask(question: str, name: str | None, **extra: Any) -> _Answer:
        request = {"source": {**source, "name": name}, **extra}
        return question, name, extra, _answer(reader, question, request)

    yield (opening := ask("scene", source.get("name")))
    if "kernels" in opening[3]:
        from tilescope.workbench.kernel.questions import saved_answers

        yield from saved_answers(reader, source, partial(ask, name=None))
        return
    listed = [entry["name"] for entry in opening[3].get("layouts", ())[:SAVED_LAYOUTS]]
    banks_done = set()
    for name in dict.fromkeys([opening[3].get("picked"), *listed]):
        asked = opening
        if name != source.get("name"):
            yield (asked := ask("scene", name))
        reply = asked[3]
        if reply.get("explains"):
            yield ask("explain", name)
        if reply.get("kind"):
            yield from (ask("copy", name, form=form) for form in explain.FORMS)
        about = None if reply.get("about_whole_text") else name
        if reply.get("has_banks") and about not in banks_done:
            banks_done.add(about)
            yield from _bank_answers(partial(ask, name=about))


def _bank_answers(ask: Callable[..., _Answer]) -> Iterator[_Answer]:
    def steps(cost: Json, **extra: int) -> Iterator[_Answer]:
        if count := cost.get("instructions"):
            worst = cost["worst"][0] // banks.WINDOW * banks.WINDOW
            for first in sorted({*range(0, min(count, SAVED_INSTRUCTIONS), banks.WINDOW), worst}):
                yield ask("steps", first=first, **extra)

    yield (report := ask("banks"))
    for position, access in enumerate(report[3].get("accesses", ())):
        yield from steps(access["cost"], access=position)
        if access["fixable"]:
            yield (fix := ask("fix", access=position))
            for side, cost in enumerate(fix[3].get("costs", ())):
                yield from steps(cost, access=position, side=side)


def _bundle(reader: Reader, request: Json) -> Json:
    if not isinstance(source := request.get("source"), dict):
        return {"error": {"message": "the request has no source"}}
    return {"answers": list(_all_answers(reader, source))}


def boot(tabs: Sequence[Json], **more: Any) -> Json:
    forms = list(explain.FORMS.items())
    return {"tabs": tabs, "active": 0, "dialects": READABLE, "forms": forms, **more}


def routes(given: Given) -> dict[str, Callable[[Json], Json]]:
    """Every question by its name: the other end of `post` in `web/parts/post.js`."""
    reader = Reader(given)
    questions = {question: partial(_answer, reader, question) for question in _QUESTIONS}
    return {**questions, "bundle": partial(_bundle, reader)}


def serve(
    tabs: Sequence[Json], given: Given, *, host: str, port: int, keep_alive: bool
) -> "Viewer":
    from tilescope.workbench.server import BODY_BYTES, Viewer

    page = document(boot(tabs or gallery.first_tabs(), server={"limit": BODY_BYTES}))
    return Viewer(page, routes(given), host=host, port=port, keep_alive=keep_alive)


def saved(tabs: Sequence[Json], given: Given) -> str:
    """One file that needs no server. A tab with no picture is an error, as nothing can mend it."""
    reader, kept, answers = Reader(given), [], {}
    for tab in tabs or gallery.first_tabs():
        pending = _all_answers(reader, tab["source"])
        if "error" in (opening := next(pending))[3]:
            scene.require_picture(reader, tab["source"])
        found = [opening, *pending]
        # By content, so that a link into an older file of the same name is not misread.
        key = hashlib.sha256(json.dumps([tab, opening]).encode()).hexdigest()[:12]
        answers[key] = found
        kept.append({**tab, "source": {**tab["source"], "given": key}})
    kernels = any("kernels" in found[0][3] for found in answers.values())
    return document(boot(kept, server=None, answers=answers), kernels)


def saved_report(report: "KernelReport") -> str:
    from tilescope.workbench.kernel.watching import WatchedKernel

    given: dict[str, WatchedKernel] = {}
    return saved([kernel_tab(WatchedKernel(report.asked, report), given)], given)


def kernel_tab(kernel: "WatchedKernel", given: dict[str, "WatchedKernel"]) -> Json:
    """Adds it to `given`, under a key that a link finds again on the next server."""
    title = kernel.asked.path.absolute().name if kernel.asked.path else ""
    key = KERNEL_KEY + title
    while key in given:
        key += "'"
    given[key] = kernel
    return {"title": title, "source": {"given": key}}


def saved_page(page: Page) -> str:
    """A finished picture as one file. Each layout gets a tab, and the rest stay together."""
    apart = [] if page.matmul else [s for s in page.scenes if is_of_layout(s)]
    rest = page._replace(scenes=tuple(s for s in page.scenes if page.matmul or not is_of_layout(s)))
    pages = [Page((one,), notes=page.notes) for one in apart]
    pages += [rest] if rest.scenes or rest.diagrams else []
    given = {str(i): part for i, part in enumerate(pages if len(pages) > 1 else [page])}
    return saved([{"source": {"given": key}, **_opening(p)} for key, p in given.items()], given)


def _opening(page: Page) -> Json:
    """The view of a picture that was asked for with a `window`: zoomed to it, or sliced."""
    slices, cameras = {}, {}
    for number, shown in enumerate(page.scenes):
        main = shown.main % len(shown.panels)
        panel = shown.panels[main]
        parts = [shown.window.get(a.name, range(a.size)) for a in panel.axes]
        plane = [parts[axis] for axis in (panel.down, panel.across) if axis is not None]
        for axis, part in enumerate(parts):
            if axis not in (panel.down, panel.across) and len(part) == 1 < panel.axes[axis].size:
                slices[f"{main}.{panel.axes[axis].name}"] = part.start
        if shown.window and len(plane) == 2:
            row, col = ((part.start + part.stop) / 2 for part in plane)
            cell = min(_WINDOW_PIXELS / max(map(len, plane)), _WINDOW_CELL)
            cameras[f"{number}.{main}"] = {"cell": cell, "row": row, "col": col}
    return {"views": {"main": {"slices": slices, "cameras": cameras}}}
