"""Find AMD matrix instructions in a name, a line of source code or an assembly listing."""

import re
from functools import partial
from typing import NamedTuple

from tilescope.core.dtypes import DType, dtype_named
from tilescope.core.gpus import Target, find_target, target_named
from tilescope.core.layout import Layout
from tilescope.dialects.amd import SIGNS
from tilescope.dialects.amd import instructions as amd
from tilescope.dialects.amd.instructions import AmdInstruction
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.errors import CannotTell, Error, Missing, Span, did_you_mean, located, quoted

_MENTION = re.compile(SIGNS + r"[\w.]{0,120}")
_PREFIX = re.compile(r"^(v_|__builtin_amdgcn_|llvm\.amdgcn\.|rocdl\.)?")
# What builtins and intrinsics add to a mnemonic: wave size, generation and overloaded types.
_SUFFIX = re.compile(r"(_tied|_e64|_w32|_w64|_gfx12|_v\d+[a-z]+\d+|(?<=iu[48])_i32|_)+$")
_MODIFIER = re.compile(r"\b(cbsz|abid|blgp):(\d{1,2})")
_LONGEST_OPERANDS = 300
_GPU = re.compile(r"\bgfx\d{2,3}[\da]\b")
_WAVE_64 = re.compile(r"\.wavefront_size:\s{0,40}64|\.amdhsa_wavefront_size32\s{1,40}0")

_FORMATS = ("f8e4m3", "f8e5m2", "f6e2m3", "f6e3m2", "f4")
_MODIFIERS = {"A": "cbsz", "B": "blgp"}
"""Each picks its operand's format in f8f6f4, moves no lane in f64, and moves lanes elsewhere."""
_PREFERRED_GPUS = (amd.CDNA3, amd.CDNA2, amd.CDNA4, amd.CDNA1, amd.RDNA4, amd.RDNA3)


class _Use(NamedTuple):
    instruction: AmdInstruction
    target: Target
    wave: int
    modifiers: dict[str, int]
    span: Span


def read(text: str, options: Options) -> Document:
    target = options.target or _stated_target(text)
    wave = options.defines.get("wave") or (64 if _WAVE_64.search(text) else None)
    uses: dict[str, _Use] = {}
    seen = set()
    for found in _MENTION.finditer(text):
        modifiers = _modifiers(found[0], text[found.end() : found.end() + _LONGEST_OPERANDS])
        written = "".join(f" {key}:{value}" for key, value in modifiers.items() if value)
        if found[0] + written not in seen:
            seen.add(found[0] + written)
            span = Span(text, *found.span())
            with located(span):
                instruction, gpu = _instruction(found[0].lower(), target)
                size = _wave_size(instruction, found[0].lower(), wave)
            use = _Use(instruction, gpu, size, modifiers, span)
            uses.setdefault(instruction.name(gpu.name) + written, use)
    if not uses:
        raise Error("the text names no AMD matrix instruction", hint="see `tilescope list mfma`")
    builders = {
        name if len(uses) == 1 else f"{mnemonic}.{name}": partial(_operand, use, name, options)
        for mnemonic, use in uses.items()
        for name in amd.OPERANDS
    }
    target = next(iter(uses.values())).target
    return Document(LazyLayouts(builders), matmul=len(uses) == 1, target=target)


def _modifiers(spelling: str, operands: str) -> dict[str, int]:
    """Those of a line of assembly, or the literal last arguments of a builtin's call."""
    call = re.match(r"\s*\(([^;]*?)\)\s*(;|$)", operands)
    if not (call and spelling.startswith("__builtin_amdgcn_mfma")):
        return {key: int(value) for key, value in _MODIFIER.findall(operands.partition("\n")[0])}
    # Counted from the end, since A, B and C may have commas of their own.
    keys = ["cbsz", "blgp", "", "", "", ""] if "scale" in spelling else ["cbsz", "abid", "blgp"]
    values = (value.strip() for value in call[1].split(",")[-len(keys) :])
    pairs = zip(keys, values, strict=False)
    return {key: int(value) for key, value in pairs if key and re.fullmatch("[0-9]{1,2}", value)}


def _stated_target(text: str) -> Target | None:
    """The GPU that a listing was compiled for, if it names just one."""
    targets = {find_target(name) for name in _GPU.findall(text)}
    return targets.pop() if len(targets) == 1 else None


def _key(mnemonic: str) -> str:
    return mnemonic.removeprefix("v_").replace("_", "")


def _instruction(spelling: str, target: Target | None) -> tuple[AmdInstruction, Target]:
    full = _PREFIX.sub("", spelling, count=1).replace(".", "_")
    name = _SUFFIX.sub("", full)
    if name.startswith(("smfmac", "swmmac")):
        raise CannotTell("sparse matrix instructions are not modelled")
    # Builtins keep the names of CDNA1 on every GPU, and the assembler accepts them too.
    named = [
        known
        for known in amd.INSTRUCTIONS
        if _key(name) in (_key(known.name(amd.CDNA1)), _key(known.name(known.targets[-1])))
    ]
    if not named:
        names = {known.name(gpu) for known in amd.INSTRUCTIONS for gpu in known.targets}
        raise Error(
            f"{quoted(spelling)} is not a dense matrix instruction of CDNA1 to 4, RDNA3 or RDNA4",
            hint=did_you_mean(f"v_{name}", sorted(names)) or "see `tilescope list mfma`",
        )
    gpus = [gpu for known in named for gpu in known.targets]
    if spelling.startswith("__builtin") and re.search("_w(32|64)", full):
        gpus = [gpu for gpu in gpus if (gpu == amd.RDNA4) == full.endswith("_gfx12")] or gpus
    if target and target.name not in gpus:
        raise Error(
            f"{target} ({target.family}) has no instruction {quoted(spelling)}",
            hint=f"it exists on {', '.join(gpus)}",
        )
    if not target and amd.RDNA3 in gpus and amd.RDNA4 in gpus:
        raise Missing(
            f"v_{name} has different layouts on RDNA3 and RDNA4",
            hint="name the GPU: --target rdna3 or --target rdna4",
            option="target",
        )
    spelled = [gpu for gpu in gpus if any(known.name(gpu) == spelling for known in named)]
    target = target or target_named(min(spelled or gpus, key=_PREFERRED_GPUS.index))
    return next(known for known in named if target.name in known.targets), target


def _wave_size(instruction: AmdInstruction, spelling: str, asked: int | str | None) -> int:
    in_name = re.search(r"_w(32|64)", spelling)
    sizes = (int(in_name[1]),) if in_name else instruction.wave_sizes
    wave = asked or sizes[0]
    if not isinstance(wave, int) or wave not in sizes or wave not in instruction.wave_sizes:
        lanes = " or ".join(str(size) for size in instruction.wave_sizes if size in sizes) or "64"
        raise Error(f"this instruction runs on waves of {lanes} lanes, not {quoted(str(wave))}")
    return wave


def _operand(use: _Use, name: str, options: Options) -> Layout:
    instruction = use.instruction
    notes: list[str] = []
    dtype = instruction.dtype(name, use.target.name)
    if instruction.inputs == amd.MIXED:
        if name in _MODIFIERS:
            with located(use.span):
                dtype, notes = _chosen_format(use, name, options)
    elif use.modifiers.get(_MODIFIERS.get(name, "")) and instruction.result != "f64":
        raise CannotTell(
            f"a modifier sends the lanes of {name} elsewhere, which is not modelled",
            use.span,
            "leave the modifiers out to see the plain instruction",
        )
    if name in "CD" and dtype.bits == 16 and use.target.name == amd.RDNA3:
        notes.append("each element has a register to itself, and uses the half that OPSEL picks")
    layout = amd.operand(instruction, name, use.wave, dtype.bits)
    return layout.derived(dtype=dtype, target=use.target, notes=tuple(notes))


def _chosen_format(use: _Use, name: str, options: Options) -> tuple[DType, list[str]]:
    modifier = _MODIFIERS[name]
    code = use.modifiers.get(modifier, options.defines.get(modifier))
    if code is None and options.dtype and options.dtype.name in _FORMATS:
        code = _FORMATS.index(options.dtype.name)
    if code is None:
        note = f"{name} is taken as 8-bit floats; for 4-bit ones, give -D {modifier}=4"
        return dtype_named(_FORMATS[0]), [note]
    if not isinstance(code, int) or not 0 <= code < len(_FORMATS):
        choices = ", ".join(f"{i} ({dtype})" for i, dtype in enumerate(_FORMATS))
        raise Error(f"{modifier} picks the format of {name}, and is one of {choices}")
    if (dtype := dtype_named(_FORMATS[code])).bits == 6:
        raise CannotTell("the layout of 6-bit operands has not been confirmed")
    return dtype, []
