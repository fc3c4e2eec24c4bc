"""Instructions that only change registers, as steps of a wave.

An opcode or a modifier that is not listed makes its results unknown.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from tilescope.kernels.amdgcn.arithmetic import (
    CARRYING,
    LOGIC,
    OPERATIONS,
    AluOperation,
    by_table,
    clamped,
    comparison,
    packed_operation,
    signed,
)
from tilescope.kernels.amdgcn.dpp import dpp_step
from tilescope.kernels.amdgcn.masks import Mask, bounds
from tilescope.kernels.amdgcn.operands import AsmInstruction, AsmOperand
from tilescope.kernels.amdgcn.wave import (
    EVERY,
    UNSET,
    WORD,
    LaneWord,
    Wave,
    drifts,
    resting,
    scalar,
    spread,
    steady,
    unknown,
)

Step = Callable[[Wave], None]

_SPELLING = re.compile(r"^[sv]_(?:dual_)?|(?<=_)nc_|_e32|_e64|_sdwa")
_NO_RESULT = re.compile(
    r"[sv]_(nop|wait|delay|clause|sleep|setprio|sendmsg$|setreg|set_inst|inst_pre|[di]cache|"
    r"code_end|sched|ttrace|round_mode|denorm_mode|wakeup)"
)
_KEEPS_SCC = re.compile(r"c?mov|mul|cselect|brev|ff|flbit|c[lt]z|cls|sext|pack|bfm|bitset|get")
_SECOND_RESULT = re.compile(r"_co_|div_scale|mad_[ui]64|swap")
_SELECTIONS = {f"BYTE_{i}": (8 * i, 8) for i in range(4)} | {"WORD_0": (0, 16), "WORD_1": (16, 16)}
_UNDERSTOOD = {"dst_sel", "dst_unused", "src0_sel", "src1_sel", "bitop3"}
_SCC = AsmOperand("scc", ("scc",))
_SIGN = 1 << 31


def nothing(_: Wave) -> None:
    pass


def compute_step(instruction: AsmInstruction, why: int) -> Step:
    """`why` is the bit of this instruction, for results that it makes unknown."""
    if _NO_RESULT.match(instruction.opcode):
        return nothing
    name = _SPELLING.sub("", instruction.opcode)
    name = name.replace("_not0", "n1").replace("_not1", "n2")  # gfx11 counts operands from 0.
    if name.endswith("_dpp") and "cmp" not in name:
        forget = _forgetting(name, instruction, why)
        return dpp_step(instruction, lambda plain: compute_step(plain, why), forget)
    others = set(instruction.modifiers) - _UNDERSTOOD
    others -= {"op_sel", "op_sel_hi"} if name.startswith("pk_") else set()
    plain = "dpp" not in name and (not others or (others == {"clamp"} and clamped(name)))
    build = _scalar if instruction.opcode[0] == "s" else _vector
    return (plain and build(name, instruction)) or _forgetting(name, instruction, why)


def dual_step(first: Step, second: Step, result: AsmOperand) -> Step:
    """`a :: b`, where `b` reads the register that `a` writes as it was before."""

    def step(wave: Wave) -> None:
        before = {register: wave.get(register) for register in result.registers}
        first(wave)
        after = {register: wave.registers.get(register, UNSET) for register in before}
        wave.registers.update(before)
        second(wave)
        wave.registers.update(after)

    return step


def _forgetting(name: str, instruction: AsmInstruction, why: int) -> Step:
    is_scalar, operands = instruction.opcode[0] == "s", instruction.operands
    compares = name.startswith("cmp") or (is_scalar and name.startswith("bitcmp"))
    if compares and not is_scalar:
        return _comparing(name, instruction, lambda _: [unknown(why)])
    results = () if compares else operands[: 1 + bool(_SECOND_RESULT.search(name))]
    others = ["scc"] * (is_scalar and not _KEEPS_SCC.match(name))
    others += ["exec_lo", "exec_hi"] * ("exec" in name)
    if "movreld" in name or "movrelsd" in name or name == "set_gpr_idx_off":
        kind = "s" if is_scalar and "mov" in name else "v"
        others += [f"{kind}{number}" for number in range(256)]

    def step(wave: Wave) -> None:
        for result in results:
            word = unknown(why | _unknown_causes(wave, operands[1:3]))
            for index in range(len(result.registers)):
                wave.write(result, word, index)
        wave.forget(others, why)

    return step


def _unknown_causes(wave: Wave, sources: Sequence[AsmOperand]) -> int:
    return resting(word for word in map(wave.read, sources) if word.known == 0)[1]


def _reader(
    instruction: AsmInstruction, source: AsmOperand, place: int
) -> Callable[[Wave], LaneWord]:
    selection = _SELECTIONS.get(instruction.modifiers.get(f"src{place}_sel", ""))
    if not (selection or source.absolute or source.negated):
        return lambda wave: wave.read(source)

    def read(wave: Wave) -> LaneWord:
        word = wave.read(source)
        data = word.data
        if selection:
            start, bits = selection
            data = data >> start & (1 << bits) - 1
            data = signed(data, bits) & WORD if source.extended else data
        data = data & ~(_SIGN * source.absolute) ^ _SIGN * source.negated
        return LaneWord(data, word.known, word.why)

    return read


def _evaluator(
    operation: AluOperation, instruction: AsmInstruction, sources: Sequence[AsmOperand]
) -> Callable[[Wave], list[LaneWord]]:
    """The words of the result. The low one of a pair can be known where the high one is not."""
    readers = [_reader(instruction, source, place) for place, source in enumerate(sources)]
    pairs = [place for place, words in enumerate(operation.sources) if words == 2]
    cut = (1 << operation.bits) - 1

    def evaluate(wave: Wave) -> list[LaneWord]:
        lows = [read(wave) for read in readers]
        known, why = resting(lows)
        if known == 0:
            return [unknown(why)] * operation.words
        values = [np.int64(word.data & cut) for word in lows]
        if not pairs:
            return [LaneWord(operation.function(*values) & cut, known, why)]
        highs = [wave.read(sources[place], 1) for place in pairs]
        for place, high in zip(pairs, highs, strict=True):
            values[place] = values[place] | np.int64(high.data) << 32
        result, whole = operation.function(*values), resting(lows + highs)
        low = LaneWord(result & WORD, *(whole if operation.downward else (known, why)))
        return [low, LaneWord(result >> 32 & WORD, *whole)] if operation.words == 2 else [low]

    return evaluate


def _scalar(name: str, instruction: AsmInstruction) -> Step | None:
    stem, _, kind = name.rpartition("_")
    if kind in ("b32", "b64") and stem.removesuffix("_saveexec") in (*LOGIC, "mov", "not"):
        return _logic(stem, instruction, 1 + (kind == "b64"))
    if stem == "cselect":
        return _scalar_select(instruction, 1 + (kind == "b64"))
    if stem in CARRYING and kind == "u32":
        return _scalar_carrying(stem, instruction)
    operands: Sequence[AsmOperand] = instruction.operands
    if stem in ("addk", "mulk") or stem.startswith("cmpk"):
        register, short = instruction.taking(2)
        if short.constant is None:
            return None
        if kind == "i32":
            short = short._replace(constant=signed(short.constant, 16))
        stem, operands = stem.replace("k", "", 1), [register] * (1 + ("_" not in stem)) + [short]
    if stem in ("bitset0", "bitset1"):
        operands = [instruction.taking(2)[0], *operands]
    if stem.startswith("cmp_"):
        operation, operands = comparison(stem[4:], kind), [_SCC, *operands]
    elif stem in ("bitcmp0", "bitcmp1") and kind == "b32":
        test = AluOperation(lambda a, b: a >> (b & 31) & 1 == int(stem[-1]), (1, 1))
        operation, operands = test, [_SCC, *operands]
    else:
        operation = OPERATIONS.get(f"s_{name}") or OPERATIONS.get(f"{stem}_{kind}")
    if operation is None or len(operands) != len(operation.sources) + 1:
        return _miscounted(operation, instruction)
    result, evaluate = operands[0], _evaluator(operation, instruction, operands[1:])
    sets_scc = result is not _SCC and not _KEEPS_SCC.match(name)
    nonzero = not re.search("add|sub|min|max", name)

    def step(wave: Wave) -> None:
        words = [LaneWord(scalar(word.data), word.known, word.why) for word in evaluate(wave)]
        for index, word in enumerate(words):
            wave.write(result, word, index)
        if sets_scc:
            known, why = resting(words)
            is_set = scalar(words[0].data | words[-1].data != 0)
            wave.put("scc", LaneWord(is_set, known if nonzero else 0, why))

    return step if not any(operand.is_vector for operand in operands) else None


def _miscounted(operation: AluOperation | None, instruction: AsmInstruction) -> Step | None:
    if operation:
        instruction.taking(len(operation.sources) + ("cmp" not in instruction.opcode))
    return None


def any_bit(mask: Mask, why: int) -> LaneWord:
    must, may = bounds(mask)
    return LaneWord(int(must != 0), EVERY if must or not may else 0, why)


def _copy(wave: Wave, result: AsmOperand, source: AsmOperand, why: int = 0) -> None:
    copies = [wave.registers.get(name, UNSET) for name in source.registers]
    for register, word in zip(result.registers, copies, strict=False):
        wave.put(register, word._replace(why=word.why | why) if why else word)


def _drifting(wave: Wave, sources: Sequence[AsmOperand]) -> list[LaneWord]:
    """Known scalars of which some change from trip to trip, and so are no masks; or none."""
    words = [wave.read(source) for source in sources]
    is_known = resting(words)[0] == EVERY and not any(source.is_vector for source in sources)
    return words if is_known and any(drifts(word.data) for word in words) else []


def _logic(stem: str, instruction: AsmInstruction, words: int) -> Step:
    saves = stem.endswith("_saveexec")
    unary = {"mov": lambda a: a, "not": lambda a: ~a}.get(stem)
    function: Callable[..., Mask] = unary or LOGIC.get(stem.removesuffix("_saveexec"), min)
    result, *sources = instruction.taking(2 if unary or saves else 3)
    restores = stem == "or" and result.text.startswith("exec")

    def step(wave: Wave) -> None:
        if stem == "mov" and not sources[0].is_vector and sources[0].registers:
            _copy(wave, result, sources[0])
            return
        if words == 1 and not saves and (numbers := _drifting(wave, sources)):
            data, (_, why) = function(*(word.data for word in numbers)) & WORD, resting(numbers)
            wave.write(result, LaneWord(data, EVERY, why))
            wave.put("scc", LaneWord(scalar(data != 0), EVERY, why))
            return
        read = [wave.read_mask(source, words) for source in sources]
        read += [(wave.exec, wave.exec_why)] * saves
        masks, why = [mask for mask, _ in read], read[0][1] | read[-1][1]
        if words < wave.mask_registers and not all(isinstance(mask, int) for mask in masks):
            # Half a mask may meet the other half, whose atoms are those of other lanes.
            wave.forget([*result.registers, "scc"], why)
            return
        mask = function(*masks) & (1 << 32 * words) - 1
        if saves:
            wave.write_mask(result.registers, wave.exec, wave.exec_why)
            wave.set_exec(mask, why)
        else:
            wave.write_mask(result.registers, mask, why * (not restores or mask != wave.launched))
        if stem != "mov":
            wave.put("scc", any_bit(mask, why))

    return step


def _scalar_select(instruction: AsmInstruction, words: int) -> Step:
    result, first, second = instruction.taking(3)

    def step(wave: Wave) -> None:
        condition = wave.get("scc")
        if condition.known == 0:
            wave.forget(result.registers, condition.why)
        elif _drifting(wave, [source := first if steady(condition.data) else second]):
            _copy(wave, result, source, condition.why)
        else:
            mask, why = wave.read_mask(source, words)
            wave.write_mask(result.registers, mask, why | condition.why)

    return step


def _scalar_carrying(stem: str, instruction: AsmInstruction) -> Step | None:
    result, *sources = instruction.taking(3)
    sources += [_SCC] * (stem in ("addc", "subb"))

    def step(wave: Wave) -> None:
        words = [wave.read(source) for source in sources]
        total, rest = CARRYING[stem](*(word.data for word in words)), resting(words)
        wave.write(result, LaneWord(total & WORD, *rest))
        wave.put("scc", LaneWord(scalar(total >> 32 != 0), *rest))

    return step if not any(operand.is_vector for operand in sources) else None


def _vector(name: str, instruction: AsmInstruction) -> Step | None:
    operands = instruction.operands
    if found := re.fullmatch(r"cmpx?_([a-z]+)_(\w+)", name):
        if (test := comparison(found[1], found[2])) is None:
            return None
        if len(operands) < 2:
            instruction.taking(3)
        return _comparing(name, instruction, _evaluator(test, instruction, operands[-2:]))
    if name in _ACROSS_LANES:
        return _ACROSS_LANES[name](instruction)
    if not operands or not operands[0].is_vector:
        return None
    if name in ("cndmask_b32", "cndmask_b16"):
        return _vector_select(instruction)
    if "_co_" in name and (stem := name.replace("_co", "").removesuffix("_u32")) in CARRYING:
        return _vector_carrying(stem, instruction)
    return _vector_operation(name, instruction)


def _vector_operation(name: str, instruction: AsmInstruction) -> Step | None:
    operation, (result, *sources) = OPERATIONS.get(name), instruction.operands
    if name in ("bitop3_b32", "bitop3_b16"):
        function = by_table(instruction.number("bitop3"))
        operation = AluOperation(function, (1, 1, 1), bits=int(name[-2:]))
    elif name.startswith("pk_") and (half := OPERATIONS.get(name[3:])) and half.bits == 16:
        picks = instruction.bits("op_sel", 0), instruction.bits("op_sel_hi", 1)
        operation = packed_operation(half, *picks)
    elif "clamp" in instruction.modifiers:
        operation = clamped(name)
    carry = sources.pop(0).registers if sources and _SECOND_RESULT.search(name) else ()
    sources += [result] * ("mac_" in name)
    if operation is None or len(sources) != len(operation.sources):
        return _miscounted(operation, instruction)
    evaluate, write = _evaluator(operation, instruction, sources), _writer(instruction)

    def step(wave: Wave) -> None:
        low, *high = evaluate(wave)
        write(wave, low)
        if high:
            wave.write(result, high[0], 1)
            wave.forget(carry, low.why)

    return step


def _writer(instruction: AsmInstruction) -> Callable[[Wave, LaneWord], None]:
    result = instruction.operands[0]
    selection = _SELECTIONS.get(instruction.modifiers.get("dst_sel", ""))
    if not selection:
        return lambda wave, word: wave.write(result, word)
    (start, bits), unused = selection, instruction.modifiers.get("dst_unused")
    field = (1 << bits) - 1 << start

    def write(wave: Wave, word: LaneWord) -> None:
        kept = LaneWord(0) if unused in ("UNUSED_PAD", "UNUSED_SEXT") else wave.read(result)
        data = signed(word.data, bits) << start & (WORD if unused == "UNUSED_SEXT" else field)
        wave.write(result, LaneWord(data | kept.data & ~field, *resting((word, kept))))

    return write


def _comparing(
    name: str, instruction: AsmInstruction, evaluate: Callable[[Wave], list[LaneWord]]
) -> Step:
    result = instruction.operands[0].registers if len(instruction.operands) == 3 else ()

    def step(wave: Wave) -> None:
        (word,) = evaluate(wave)
        mask, why = wave.lane_mask(word.data, word.known), word.why | wave.exec_why
        wave.write_mask(result, mask, why)
        if name.startswith("cmpx"):
            wave.set_exec(mask, why)

    return step


def _vector_select(instruction: AsmInstruction) -> Step:
    _, second, first, *given = instruction.taking(3 if len(instruction.operands) == 3 else 4)
    readers = _reader(instruction, first, 1), _reader(instruction, second, 0)
    write = _writer(instruction)

    def step(wave: Wave) -> None:
        mask, why = wave.read_mask(given[0]) if given else wave.mask_named("vcc")
        words = [read(wave) for read in readers]
        write(wave, LaneWord(*wave.blend(mask, *words), why | words[0].why | words[1].why))

    return step


def _vector_carrying(stem: str, instruction: AsmInstruction) -> Step:
    takes_carry = stem not in ("add", "sub", "subrev")
    _, carry, *sources = instruction.taking(4 + takes_carry)
    readers = [_reader(instruction, source, place) for place, source in enumerate(sources[:2])]
    write = _writer(instruction)

    def step(wave: Wave) -> None:
        words = [read(wave) for read in readers]
        if takes_carry:
            mask, why = wave.read_mask(sources[2])
            must, may = bounds(mask)
            words.append(LaneWord(spread(must, wave.lanes).astype(np.int64), ~(must ^ may), why))
        total, (known, why) = CARRYING[stem](*(word.data for word in words)), resting(words)
        write(wave, LaneWord(total & WORD, known, why))
        wave.write_mask(carry.registers, wave.lane_mask(total >> 32 != 0, known), why)

    return step


def _in_lane(wave: Wave, word: LaneWord, lane: int) -> LaneWord:
    known = bounds(word.known)[0] >> lane & 1
    rows = np.shape(word.data)[:-1]
    data = np.broadcast_to(word.data, (*rows, wave.lanes))[..., lane : lane + 1]
    return LaneWord(data if rows else int(data[0]), -known, word.why | word.older)


def _first_lane(instruction: AsmInstruction) -> Step:
    result, source = instruction.taking(2)

    def step(wave: Wave) -> None:
        word, (must, may) = wave.read(source), bounds(wave.exec)
        lane = max((may & -may).bit_length() - 1, 0)
        found = _in_lane(wave, word._replace(older=0), lane)
        if may and not must >> lane & 1:
            values = np.broadcast_to(steady(word.data), wave.lanes)[spread(may, wave.lanes)]
            alike = wave.covers(word.known) and bool((values == found.data).all())
            found = LaneWord(found.data, -alike, word.why)
        wave.write(result, found)

    return step


def _read_lane(instruction: AsmInstruction) -> Step:
    result, source, which = instruction.taking(3)

    def step(wave: Wave) -> None:
        lane = wave.read(which)
        if lane.known == 0 or which.is_vector:
            return wave.write(result, unknown(lane.why))
        word = _in_lane(wave, wave.read(source), steady(lane.data) % wave.lanes)
        return wave.write(result, word._replace(why=word.why | lane.why))

    return step


def _write_lane(instruction: AsmInstruction) -> Step:
    """It ignores EXEC. Compilers spill scalar registers so."""
    result, source, which = instruction.taking(3)

    def step(wave: Wave) -> None:
        lane, new, old = wave.read(which), wave.read(source), wave.read(result)
        word = unknown(lane.why)
        if lane.known != 0 and not which.is_vector:
            written = 1 << steady(lane.data) % wave.lanes
            word = LaneWord(*wave.blend(written, new, old), new.why | old.why)
        if result.is_vector:
            wave.registers[result.registers[0]] = word

    return step


def _lanes_below(instruction: AsmInstruction) -> Step:
    result, bits, start = instruction.taking(3)
    first = 32 * ("_hi_" in instruction.opcode)

    def step(wave: Wave) -> None:
        mask, addend = wave.read(bits), wave.read(start)
        below = mask.data & (1 << np.clip(np.arange(wave.lanes, dtype=np.int64) - first, 0, 32)) - 1
        total = OPERATIONS["bcnt_u32_b32"].function(below, addend.data)
        if result.is_vector:
            wave.write(result, LaneWord(total & WORD, *resting((mask, addend))))

    return step


_ACROSS_LANES: dict[str, Callable[[AsmInstruction], Step]] = {
    "readfirstlane_b32": _first_lane,
    "readlane_b32": _read_lane,
    "writelane_b32": _write_lane,
    "mbcnt_lo_u32_b32": _lanes_below,
    "mbcnt_hi_u32_b32": _lanes_below,
}
