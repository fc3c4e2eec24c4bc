"""Bank conflicts: what each access costs, its lane groups one by one, and the fix.

The accesses are those of a compiled kernel, or one that the user pasted, or else the usual ones.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from tilescope.analysis.memory.banks import BankCost
from tilescope.core.axes import Role
from tilescope.core.gpus import BANK_BYTES
from tilescope.core.views import kind_of, storage
from tilescope.dialects.document import Document, Options
from tilescope.errors import Error
from tilescope.jobs.check.inputs import Question, gather
from tilescope.jobs.check.tile import check
from tilescope.jobs.check.ttgir import lint
from tilescope.jobs.draw.layouts import Fields, layout_scene
from tilescope.jobs.draw.style import Style, channels
from tilescope.jobs.fix.report import Proposal, answer, narrowed
from tilescope.jobs.fix.ttgir import SharedBuffer, conflicted_buffers
from tilescope.render.scene import Page, Scene
from tilescope.wording import counted
from tilescope.workbench.page_data import page_json
from tilescope.workbench.sources import Json, Reader, Source, blamed_on, source_from

WINDOW = 32
"""Instructions in one answer about steps."""


class Case(NamedTuple):
    name: str
    cost: BankCost | str
    """Or why there is none."""
    advisory: bool = False


class Study(NamedTuple):
    cases: tuple[Case, ...]
    question: Question | None
    """What `fix` is asked. A kernel has one for each buffer, so it has none here."""


_Asked = tuple[Reader, Source, Source | None, str]


def _study_of(reader: Reader, request: Json) -> _Asked:
    other = source_from(request["other"]) if request.get("other") else None
    return reader, source_from(request.get("source")), other, str(request.get("op") or "load")


@lru_cache(maxsize=8)
def _study(reader: Reader, source: Source, other: Source | None, op: str) -> Study:
    document = reader.document(source)
    if document.transfers and not other:
        return Study(_kernel_cases(document), None)
    layout = reader.subject(source).layout
    holds = kind_of(layout) == "distribution"
    options = Options(dtype=layout.dtype, target=layout.target)
    if other:
        theirs = other.reading
        options = replace(theirs, dtype=theirs.dtype or layout.dtype, target=layout.target)
        with blamed_on(other):
            memory, threads = (other.text, layout) if holds else (layout, other.text)
            question = gather(memory, [(op, threads)], options)
    elif holds and Role.OFFSET not in {axis.role for axis in layout.out_axes}:
        return Study((), None)
    else:
        question = gather(None, [(op, layout)], options) if holds else gather(layout, [], options)
    own = () if holds and other else (document.dialect,)
    question = question._replace(dialects=(*own, *question.dialects))
    cases = [
        Case(found.name, found.cost, found.advisory)
        for found in check(question)
        if isinstance(found.cost, BankCost | str)
    ]
    return Study(tuple(cases), question)


def _kernel_cases(document: Document) -> tuple[Case, ...]:
    return tuple(
        Case(f"{entry.operation}, line {entry.line}", entry.cost)
        for entry in lint(document).entries
        if isinstance(entry.cost, BankCost | str) and entry.operation != "convert_layout"
    )


def banks(reader: Reader, request: Json) -> Json:
    cases, question = _study(*_study_of(reader, request))
    if not cases:
        return {
            "remark": "This layout says who holds each element. Banks depend on where it is stored."
        }
    pictures: dict[object, int] = {}
    pages: list[Json] = []
    accesses = []
    for name, cost, _ in cases:
        place, fixable = None, False
        if isinstance(cost, BankCost):
            fixable = cost.workings.memory is not None and (question is not None or cost.ways > 1)
            key = cost.workings.memory or cost.workings.held.layout, cost.rule.banks
            if key not in pictures:
                pictures[key] = len(pages)
                pages.append({"page": page_json(Page((bank_scene(cost, "Colour by bank"),)))})
            place = pictures[key]
        accesses.append({"name": name, "cost": _cost(cost), "page": place, "fixable": fixable})
    ways = [0 if isinstance(c.cost, str) else 1 if c.advisory else c.cost.ways for c in cases]
    return {"accesses": accesses, "pages": pages, "first": ways.index(max(ways))}


def _cost(cost: BankCost | str) -> Json:
    if isinstance(cost, str):
        return {"reason": cost}
    worst = cost.example
    return {
        "instruction": cost.instruction,
        "ways": cost.ways,
        "wavefronts": cost.wavefronts,
        "ideal": cost.ideal,
        "reason": _sentence(cost.reason),
        "assumptions": list(map(_sentence, cost.assumptions)),
        "instructions": cost.instructions,
        "worst": [worst.instruction, cost.groups(worst.instruction).index(worst)],
        "window": WINDOW,
        "banks": cost.rule.banks,
        "width": cost.width,
        "bits": cost.dtype.bits,
    }


def _sentence(text: str) -> str:
    """A first word such as `gfx942` or `ldmatrix` keeps its case."""
    is_name = re.match(r"\w*(\d|_|\.|matrix|mma)", text)
    return (text if is_name else text[:1].upper() + text[1:]) + "."


def bank_scene(cost: BankCost, title: str) -> Scene:
    """The tile and its memory, coloured and labelled by bank. A line of memory is all the banks."""
    memory, bits, count = cost.workings.memory, cost.dtype.bits, cost.rule.banks
    layout = storage(memory) if memory else cost.workings.held.layout
    layout = layout.derived(dtype=cost.dtype, target=cost.target)
    scene = layout_scene(layout, Style(title))
    roles = [axis.role for axis in layout.out_axes]
    offset = layout.expressions[roles.index(Role.OFFSET) if Role.OFFSET in roles else 0]
    own = {*layout.inputs, *layout.outputs}
    fields = Fields(
        field
        for field in scene.fields
        if field.name.rstrip("'") in own or field.role is not Role.FREE
    )
    fields.add("byte", max(offset.hi, 0) * bits // 8 + 1, offset * bits // 8)
    bank = fields.add("bank", count, offset * bits // (8 * BANK_BYTES) % count)
    first, last = scene.panels
    line, rest = divmod(count * BANK_BYTES * 8, bits)
    panels = (
        first._replace(label=(("", bank),)),
        last._replace(label=(("", bank),), brief=(), wrap=last.wrap if rest else line),
    )
    paint = channels(fields, [bank], Style())._replace(chosen=True)
    return scene._replace(fields=tuple(fields), panels=panels, paint=paint, main=0)


def _position(request: Json, key: str, count: int) -> int:
    value: Any = request.get(key)
    if not isinstance(value, int) or not 0 <= value < count:
        raise Error(f"the request's {key} is not from 0 to {count - 1}")
    return value


def steps(reader: Reader, request: Json) -> Json:
    asked = _study_of(reader, request)
    cases = _study(*asked).cases
    access = _position(request, "access", len(cases))
    costs = _fix(asked, access)[1] if "side" in request else [cases[access].cost]
    cost = costs[_position(request, "side", 2) if "side" in request else 0]
    if isinstance(cost, str):
        raise Error(cost)
    first = _position(request, "first", cost.instructions)
    chosen = range(first, min(first + WINDOW, cost.instructions))
    return {"instructions": [_instruction(cost, number) for number in chosen]}


def _instruction(cost: BankCost, number: int) -> Json:
    found = cost.groups(number)
    base = next((lane.address for group in found for lane in group.lanes), 0)
    groups = [
        {
            "passes": group.passes,
            "lanes": [lane.lane for lane in group.lanes],
            "steps": [b - a for a, b in pairwise([base, *(lane.address for lane in group.lanes)])],
            "turns": [lane.turn for lane in group.lanes],
            "collide": [int(lane.collides) for lane in group.lanes],
        }
        for group in found
    ]
    return {"warp": int(cost.workings.instructions.warps[number]), "base": base, "groups": groups}


@lru_cache(maxsize=4)
def _buffers(asked: _Asked) -> list[SharedBuffer]:
    reader, source, _, _ = asked
    return conflicted_buffers(reader.document(source))


@lru_cache(maxsize=16)
def _answer(asked: _Asked, place: int) -> Proposal:
    """One search serves all the accesses of a layout, or of the kernel's buffer at `place`."""
    if question := _study(*asked).question:
        return answer(question, None, None, False)
    buffer = _buffers(asked)[place]
    found = answer(buffer.question, None, None, buffer.keep_vectors)
    return found._replace(fix=buffer.as_compiled(found.fix))


def _fix(asked: _Asked, access: int) -> tuple[Proposal, Sequence[BankCost | str]]:
    """What `tilescope fix` answers, and the cost of one access before and after it."""
    cases, question = _study(*asked)
    place, name = (0, cases[access].name) if question else _buffer_of(asked, access)
    found = _answer(asked, place)
    names, before, after = found.fix.names, found.fix.before, found.fix.after
    pairs = list(zip(before.costs, after.costs, strict=True))
    # An access that is shown only for information takes no part, so the one that gains most does.
    return found, pairs[names.index(name)] if name in names else max(pairs, key=_gain)


def _gain(costs: Sequence[BankCost | str]) -> int:
    before, after = costs
    if isinstance(before, str) or isinstance(after, str):
        return -1
    return before.wavefronts - after.wavefronts


def _buffer_of(asked: _Asked, access: int) -> tuple[int, str]:
    """The place of an operation's buffer, and its name there: repeats go by that of the first."""

    def likeness(cost: BankCost | str) -> tuple[object, object]:
        if isinstance(cost, str):
            return None, None
        return (cost.op, cost.workings.held.layout), cost.workings.memory

    cases = _study(*asked).cases
    places = {own.name: i for i, b in enumerate(_buffers(asked)) for own in b.question.accesses}
    threads, memory = likeness(cases[access].cost)
    alike = [case for case in (cases[access], *cases) if likeness(case.cost)[0] == threads]
    for name, _, _ in sorted(alike, key=lambda case: likeness(case.cost)[1] != memory):
        if name in places:
            return places[name], name
    raise Error("this operation's buffer has no bank conflict, so there is nothing to fix")


def fix(reader: Reader, request: Json) -> Json:
    asked = _study_of(reader, request)
    access = _position(request, "access", len(_study(*asked).cases))
    (_, found, code, _), costs = _fix(asked, access)
    before, after = found.before, found.after
    change = f"{before.wavefronts or 0:,} → {counted(found.wavefronts, 'wavefront')}"
    grown = f"{before.bytes:,} → " * (before.bytes != after.bytes)
    change += f", {grown}{after.bytes:,} bytes"
    remarks = [f"for {' and '.join(found.names)} together"] * (len(found.names) > 1)
    remarks += [code.remark] if code.remark else []
    if cut := narrowed(found, after):
        remarks.append(f"vectors narrow: {', '.join(cut)}")
    sides = zip(("before", "after"), costs, strict=True)
    scenes = tuple(bank_scene(cost, side) for side, cost in sides if isinstance(cost, BankCost))
    title = "Nothing better was found" if found.unchanged else f"Fix: {found.form}"
    return {
        "summary": "Keep this layout." if found.unchanged else f"{change}.",
        "verdict": _sentence(found.verdict),
        "code": code.text,
        "remark": " ".join(map(_sentence, remarks)),
        "ways": [
            [name, cost.ways]
            for name, cost in zip(found.names, after.costs, strict=True)
            if isinstance(cost, BankCost)
        ],
        "costs": list(map(_cost, costs)),
        "page": page_json(Page(scenes, title), twins=True),
    }
