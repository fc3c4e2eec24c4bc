"""Bank conflicts: what each access costs, its lane groups one by one, and the fix.

The accesses are those of a compiled kernel, or one that the user pasted, or else the usual ones.
"""

import re
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from tilescope.analysis.memory.banks import BankCost
from tilescope.core.axes import Role
from tilescope.core.gpus import BANK_BYTES
from tilescope.core.views import kind_of, storage
from tilescope.dialects.document import Options
from tilescope.errors import Error
from tilescope.jobs import fix as fix_job
from tilescope.jobs.check import Asked, check
from tilescope.jobs.check.record import Costed
from tilescope.jobs.draw.layouts import Fields, layout_scene
from tilescope.jobs.draw.style import Style, channels
from tilescope.jobs.fix.repair import records
from tilescope.jobs.fix.report import narrowed
from tilescope.render.scene import Page, Scene
from tilescope.wording import counted
from tilescope.workbench.page_data import page_json
from tilescope.workbench.sources import Json, Reader, Source, blamed_on, source_from

WINDOW = 32
"""Instructions in one answer about steps."""


class _Study:
    """What one request is about. The page asks several things about each."""

    def __init__(self, asked: Asked | None) -> None:
        self.asked = asked
        self.accesses = [found for found in check(asked).accesses if found.op] if asked else []

    @cached_property
    def fixed(self) -> fix_job.FixReport:
        assert self.asked
        return fix_job.fix(self.asked)

    def chosen(self, request: Json) -> Costed:
        return self.accesses[_position(request, "access", len(self.accesses))]


def _study_of(reader: Reader, request: Json) -> _Study:
    other = source_from(request["other"]) if request.get("other") else None
    op = str(request.get("op") or "load")
    return _study(reader, source_from(request.get("source")), other, op)


@lru_cache(maxsize=8)
def _study(reader: Reader, source: Source, other: Source | None, op: str) -> _Study:
    document = reader.document(source)
    if document.transfers and not other:
        return _Study(Asked(document))
    layout, own = reader.subject(source).layout, (document.dialect,)
    holds = kind_of(layout) == "distribution"
    options = Options(dtype=layout.dtype, target=layout.target)
    if other:
        theirs = other.reading
        options = replace(theirs, dtype=theirs.dtype or layout.dtype, target=layout.target)
        with blamed_on(other):
            memory, threads = (other.text, layout) if holds else (layout, other.text)
            return _Study(Asked(memory, [(op, threads)], options, written_in=() if holds else own))
    if not holds:
        return _Study(Asked(layout, (), options, written_in=own))
    if Role.OFFSET in {axis.role for axis in layout.out_axes}:
        return _Study(Asked(None, [(op, layout)], options, written_in=own))
    return _Study(None)


def banks(reader: Reader, request: Json) -> Json:
    found = _study_of(reader, request).accesses
    if not found:
        return {
            "remark": "This layout says who holds each element. Banks depend on where it is stored."
        }
    pictures: dict[object, int] = {}
    pages: list[Json] = []
    accesses = []
    for access in found:
        place, fixable = None, False
        if cost := access.banks:
            fixable = cost.workings.memory is not None and (not access.line or access.finding)
            key = cost.workings.memory or cost.workings.held.layout, cost.rule.banks
            if key not in pictures:
                pictures[key] = len(pages)
                pages.append({"page": page_json(Page((bank_scene(cost, "Colour by bank"),)))})
            place = pictures[key]
        accesses.append(
            {"name": access.label, "cost": _cost(access), "page": place, "fixable": fixable}
        )
    ways = [0 if not a.banks else 1 if a.advisory else a.banks.ways for a in found]
    return {"accesses": accesses, "pages": pages, "first": ways.index(max(ways))}


def _cost(access: Costed) -> Json:
    if (cost := access.banks) is None:
        return {"reason": access.why_not}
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
    study = _study_of(reader, request)
    access = study.chosen(request)
    if "side" in request:
        access = study.fixed.about(access)[1][_position(request, "side", 2)]
    if (cost := access.banks) is None:
        raise Error(access.why_not)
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


def fix(reader: Reader, request: Json) -> Json:
    study = _study_of(reader, request)
    access = study.chosen(request)
    (_, found, code, _), costs = study.fixed.about(access)
    before, after = found.before, found.after
    change = f"{before.wavefronts or 0:,} → {counted(found.wavefronts, 'wavefront')}"
    grown = f"{before.bytes:,} → " * (before.bytes != after.bytes)
    change += f", {grown}{after.bytes:,} bytes"
    remarks = [f"for {' and '.join(found.names)} together"] * (len(found.names) > 1)
    remarks += [code.remark] if code.remark else []
    if cut := narrowed(found, after):
        remarks.append(f"vectors narrow: {', '.join(cut)}")
    sides = zip(("before", "after"), costs, strict=True)
    scenes = tuple(bank_scene(own.banks, side) for side, own in sides if own.banks)
    title = "Nothing better was found" if found.unchanged else f"Fix: {found.form}"
    return {
        "summary": "Keep this layout." if found.unchanged else f"{change}.",
        "verdict": _sentence(found.verdict),
        "code": code.text,
        "remark": " ".join(map(_sentence, remarks)),
        "ways": [[own.name, own.banks.ways] for own in records(found, after) if own.banks],
        "costs": list(map(_cost, costs)),
        "page": page_json(Page(scenes, title), twins=True),
    }
