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
from tilescope.jobs.check.picking import names_an_access
from tilescope.jobs.check.record import Costed, assumptions_of
from tilescope.jobs.check.report import fault_word
from tilescope.jobs.draw.layouts import Fields, layout_scene
from tilescope.jobs.draw.style import Style, channels
from tilescope.jobs.fix.report import narrowed
from tilescope.render.scene import Page, Scene
from tilescope.wording import counted
from tilescope.workbench.page_data import page_json
from tilescope.workbench.sources import Json, Reader, Source, blamed_on, picked_in, source_from

WINDOW = 32
"""Instructions in one answer about steps."""


class _Study:
    """What one request is about. The page asks several things about each."""

    def __init__(self, asked: Asked | None) -> None:
        self.asked = asked
        self.report = check(asked) if asked else None
        self.accesses = [a for a in self.report.accesses if a.op] if self.report else []

    @cached_property
    def fixed(self) -> fix_job.FixReport:
        assert self.asked
        return fix_job.fix(self.asked)

    def chosen(self, request: Json) -> Costed:
        return self.accesses[position_in(request, "access", len(self.accesses))]


def _study_of(reader: Reader, request: Json) -> _Study:
    other = source_from(request["other"]) if request.get("other") else None
    op = str(request.get("op") or "load")
    return _study(reader, source_from(request.get("source")), other, op)


@lru_cache(maxsize=8)
def _study(reader: Reader, source: Source, other: Source | None, op: str) -> _Study:
    document = reader.document(source)
    if document.transfers and not other:
        return _Study(Asked(document))
    if document.main_is_a_guess and source.name is None:
        raise Error(
            "the text does not say which layout is the address", hint="pick it under Layouts"
        )
    layout, own = reader.subject(source).layout, document.dialect
    if other and source.text and names_an_access(document, other.text.strip()):
        name = picked_in(document, source.name)
        with blamed_on(other):
            return _Study(Asked(source.text, [(op, other.text.strip())], source.reading, name))
    holds = kind_of(layout) == "distribution"
    options = Options(dtype=layout.dtype, target=layout.target)
    if other:
        theirs = other.reading
        options = replace(
            theirs, dtype=theirs.dtype or layout.dtype, target=layout.target or theirs.target
        )
        with blamed_on(other):
            memory, threads = (other.text, layout) if holds else (layout, other.text)
            return _Study(Asked(memory, [(op, threads)], options, written_in=own))
    if holds and Role.OFFSET not in {axis.role for axis in layout.out_axes}:
        return _Study(None)
    return _Study(Asked(layout, (), options, written_in=own))


def banks(reader: Reader, request: Json) -> Json:
    study = _study_of(reader, request)
    if not study.report or not (found := study.accesses):
        return {
            "remark": "This layout says who holds each element. Banks depend on where it is stored."
        }
    pictures: dict[object, int] = {}
    pages: list[Json] = []
    accesses = []
    for access in found:
        place, fixable = None, access.finding and not _shown(access)
        if cost := _shown(access):
            fixable = cost.workings.memory is not None and (
                access.finding if access.line else not access.advisory
            )
            key = cost.workings.memory, cost.workings.held.layout, cost.rule.banks
            if key not in pictures:
                pictures[key] = len(pages)
                pages.append({"page": page_json(Page((bank_scene(cost, "Colour by bank"),)))})
            place = pictures[key]
        accesses.append(
            {"name": access.label, "cost": _cost(access), "page": place, "fixable": fixable}
        )
    gravity = [(a.finding, not a.advisory, a.banks.ways if a.banks else 0) for a in found]
    own = assumptions_of(found)
    return {
        "accesses": accesses,
        "assumptions": [_sentence(text) for text in study.report.assumptions if text not in own],
        "pages": pages,
        "first": gravity.index(max(gravity)),
        "not_checked": list(map(_sentence, study.report.not_checked)),
    }


def _shown(access: Costed) -> BankCost | None:
    """As in the terminal, a faulty access has no counts: they are of code that does not run."""
    return None if access.fault else access.banks


def _pill(access: Costed) -> Json:
    """The verdict in a word or two. It is red only for what the command counts as a finding."""
    ways = access.banks.ways if access.banks else 0
    if access.fault:
        text = fault_word(access)
    elif ways > 1:
        text = f"{ways}-way" + ", not counted" * access.advisory
    elif access.undecided:
        text = "cannot tell"
    else:
        text = "no conflict" if ways else "not possible" if access.impossible else "not modelled"
    return {"text": text, "tone": "bad" if access.finding else "good" if ways == 1 else "plain"}


def _cost(access: Costed) -> Json:
    if (cost := _shown(access)) is None:
        return {"reason": _sentence(access.reason), "pill": _pill(access)}
    worst = cost.example
    aside = "it is not counted, since the layout allows vectors" * (
        access.advisory and cost.ways > 1
    )
    return {
        "pill": _pill(access),
        "instruction": cost.instruction,
        "ways": cost.ways,
        "wavefronts": cost.wavefronts,
        "ideal": cost.ideal,
        "reason": " ".join(map(_sentence, filter(None, [access.reason, access.caveat, aside]))),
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
    threads = cost.workings.held.layout if memory else None
    return scene._replace(fields=tuple(fields), panels=panels, paint=paint, main=0, threads=threads)


def position_in(request: Json, key: str, count: int) -> int:
    value: Any = request.get(key)
    if not isinstance(value, int) or not 0 <= value < count:
        raise Error(f"the request's {key} is not from 0 to {count - 1}")
    return value


def steps(reader: Reader, request: Json) -> Json:
    study = _study_of(reader, request)
    access = study.chosen(request)
    if "side" in request and position_in(request, "side", 2):
        access = study.fixed.repair_of(access).after(access)
    if (cost := access.banks) is None:
        raise Error(access.why_not)
    first = position_in(request, "first", cost.instructions)
    chosen = range(first, min(first + WINDOW, cost.instructions))
    return {"instructions": [instruction_json(cost, number) for number in chosen]}


def instruction_json(cost: BankCost, number: int) -> Json:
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
    repair = study.fixed.repair_of(access)
    (_, found, code, _), costs = repair.proposal, (access, repair.after(access))
    before, after = found.before, found.after
    change = f"{before.wavefronts:,} → " if before.wavefronts else ""
    change += counted(found.wavefronts, "wavefront")
    grown = f"{before.bytes:,} → " * (before.bytes != after.bytes)
    change += f", {grown}{after.bytes:,} bytes"
    remarks = []
    if len(found.names) > 1:
        own = " → ".join(f"{side.cost:,}" for side in costs if _shown(side))
        remarks.append(f"that is for {'; '.join(found.names)}. For {access.label} alone: {own}")
    remarks += [code.remark] if code.remark else []
    if cut := narrowed(found, after):
        remarks.append(f"vectors narrow: {', '.join(cut)}")
    sides = list(zip(("before", "after"), costs, strict=True))
    scenes = tuple(bank_scene(cost, side) for side, own in sides if (cost := _shown(own)))
    title = "Nothing better was found" if found.unchanged else f"Fix: {found.form}"
    return {
        "summary": f"{repair.name}: " * bool(repair.name)
        + ("Keep this layout." if found.unchanged else f"{change}."),
        "verdict": _sentence(found.verdict),
        "code": code.text,
        "remark": " ".join(map(_sentence, remarks)),
        "ways": [
            [name, cost.ways]
            for name, cost in zip(found.names, after.costs, strict=True)
            if isinstance(cost, BankCost)
        ],
        "after": [_pill(repair.after(a)) if repair.serves(a) else None for a in study.accesses],
        "assumptions": list(map(_sentence, found.assumptions)),
        "costs": list(map(_cost, costs)),
        "page": page_json(Page(scenes, title), twins=True),
    }
