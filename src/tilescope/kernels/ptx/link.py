"""Turns a kernel into one list of instructions: calls inlined, names resolved, arrays placed."""

import re
import struct
from bisect import bisect
from dataclasses import dataclass, field
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import Error, TooLarge, quoted
from tilescope.kernels.ptx.read import NAME, PtxFunction, PtxModule, PtxVariable, Statement, integer
from tilescope.kernels.trace import SourceFrame

Operand = str | int
"""A register (after `!` if negated), or the bits of a constant."""

WINDOW_BITS = 40
WINDOWS = {"shared": 0x7F, "local": 0x7E, "const": 0x7D, "param": 0x7C}
"""The bits above `WINDOW_BITS` of a generic address in each space. All else is global."""

ARRAY_SPACING = 1 << 19
POINTER_SPACING = 1 << 36
PARAM_SPACING = 1 << 16
_GLOBAL_VARIABLES = 1 << 48

_OPERAND = re.compile(
    r"\s*+(\{[^{}]*+\}|\[[^\[\]]*+\](?:\.unified)?|\([^()]*+\)|[^,{}]++)\s*+(?:,|\Z)"
)
_SUM = re.compile(rf"({NAME}(?:\.\w++)?)\s*+(?:\+\s*+(-?\s*+\w++)|(-\s*+\w++)|\[\s*+(\w++)\s*+\])?")
_FLOAT_BITS = re.compile(r"0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16})")
_DECIMAL = re.compile(r"-?\d{1,30}(?:\.\d{0,60}(?:[eE][-+]?\d{1,2})?|[eE][-+]?\d{1,2})")
_CONSTANT_EXPRESSION = re.compile(r"[-+*/~!<>&|^()\dxa-fA-FU \t]+")
_TYPE = re.compile(r"(?:[bsuf]|bf|tf)\d{1,3}(?:x2)?|pred|e\dm\d\w*")
_NO_RESULT = {"bra", "brx", "bar", "barrier", "nanosleep", "setmaxnreg", "pmevent", "stackrestore"}
_NEVER_RETURN = {"__assertfail", "__assert_fail", "abort"}
_CARRY = "carry#"
_ACCESSES = {"ld", "st", "atom", "red", "ldmatrix", "stmatrix"}
_SPACES = ("shared", "global", "local", "const", "param")


class MemoryOperand(NamedTuple):
    base: Operand
    offset: int
    space: str = ""
    """That of the variable that it names, if it names one."""


@dataclass(eq=False, slots=True)
class PtxInstruction:
    opcode: str
    name: str
    modifiers: tuple[str, ...]
    types: tuple[str, ...]
    position: int
    frames: tuple[SourceFrame, ...]
    guard: str = ""
    outs: tuple[str, ...] = ()
    ins: tuple[Operand, ...] = ()
    addresses: tuple[MemoryOperand, ...] = ()
    targets: tuple[str, ...] = ()

    @property
    def spaces(self) -> list[str]:
        return [s for m in self.modifiers if (s := m.partition(":")[0]) in _SPACES]


class PlacedVariable(NamedTuple):
    variable: PtxVariable
    space: str
    address: int


@dataclass
class LinkedKernel:
    module: PtxModule
    function: PtxFunction
    instructions: list[PtxInstruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    placed: dict[str, PlacedVariable] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_SPACES, 0))
    """Bytes of local and constant memory; arrays of shared and global memory."""
    _line_ends: list[int] = field(default_factory=list)

    def text_line(self, instruction: PtxInstruction) -> int:
        if not self._line_ends:
            self._line_ends = [found.start() for found in re.finditer("\n|$", self.module.text)]
        return bisect(self._line_ends, instruction.position) + 1

    def where(self, instruction: PtxInstruction) -> str:
        if instruction.frames:
            return f"line {instruction.frames[-1].line}"
        return f"line {self.text_line(instruction)} of the PTX"

    def error(self, message: str, instruction: PtxInstruction) -> Error:
        return Error(message, self.module.span(instruction.position))

    def place(self, key: str, variable: PtxVariable) -> PlacedVariable:
        """A call's parameters live in local memory, and all dynamic arrays are one."""
        space = "local" if variable.space == "param" else variable.space.replace("tex", "global")
        key = "dynamic" if space == "shared" and not variable.size else key
        if key not in self.placed:
            used = self.sizes[space]
            if space in ("local", "const"):
                size = variable.size or 8 * (variable.initial.count(",") + 1)
                address, self.sizes[space] = used, used + -(-min(size, 1 << 24) // 128) * 128
            else:
                self.sizes[space] += 1
                shared = (used + 1) * ARRAY_SPACING
                address = (
                    shared if space == "shared" else _GLOBAL_VARIABLES + used * POINTER_SPACING
                )
            self.placed[key] = PlacedVariable(variable, space, address)
        return self.placed[key]


def link(module: PtxModule, function: PtxFunction) -> LinkedKernel:
    kernel = LinkedKernel(module, function)
    bound: dict[str, Operand | PlacedVariable] = {
        param.name: PlacedVariable(param, "param", position * PARAM_SPACING)
        for position, param in enumerate(function.params)
    }
    _Inliner(kernel, function, bound, (), ()).run()
    return kernel


def float_bits(value: float, bits: int) -> int:
    try:
        return int.from_bytes(struct.pack({16: "<e", 32: "<f"}.get(bits, "<d"), value), "little")
    except OverflowError:
        return float_bits(value * float("inf"), bits)


def constant(text: str, kind: str) -> int | None:
    """The bits of a number that is used as a `kind`, such as `f32`."""
    if (value := integer(text)) is not None:
        return value % (1 << 64)
    if found := _FLOAT_BITS.fullmatch(text):
        return int(found[1] or found[2], 16)
    if _DECIMAL.fullmatch(text):
        return float_bits(float(text), 64 if kind.endswith("64") else 32)
    return 32 if text == "WARP_SZ" else None


class _Inliner:
    """Appends one call of one function to the kernel."""

    def __init__(
        self,
        kernel: LinkedKernel,
        function: PtxFunction,
        bound: dict[str, Operand | PlacedVariable],
        callers: tuple[str, ...],
        outer: tuple[SourceFrame, ...],
    ) -> None:
        self.kernel, self.function, self.outer = kernel, function, outer
        self.callers = (*callers, function.name)
        self.suffix = f"@{len(kernel.instructions)}" if callers else ""
        self.names = {(0, name): value for name, value in bound.items()}
        self.opcodes: dict[str, tuple[str, tuple[str, ...], tuple[str, ...]]] = {}
        self.frames: dict[object, tuple[SourceFrame, ...]] = {}

    def run(self) -> None:
        code, starts = self.kernel.instructions, []
        for statement in self.function.statements:
            starts.append(len(code))
            self.statement(statement)
            if len(code) > limits.KERNEL_INSTRUCTIONS:
                message = f"this kernel has more than {limits.KERNEL_INSTRUCTIONS:,} instructions"
                raise TooLarge(message, self.kernel.module.span(self.kernel.function.position))
        starts.append(len(code))
        self.kernel.labels[self.suffix] = len(code)
        for index, scope in enumerate(self.function.scopes):
            for label, at in scope.labels.items():
                self.kernel.labels[f"{label}#{index}{self.suffix}"] = starts[at]

    def statement(self, statement: Statement) -> None:
        self.scope = statement.scope
        self.current = new = self.begin(statement)
        self.kernel.instructions.append(new)
        operands = self.split(statement.operands)
        if statement.guard:
            new.guard = str(self.operand(statement.guard))
        if new.name in ("ret", "exit"):
            new.name, new.targets = "bra", (self.suffix if new.name == "ret" else "",)
        elif new.name in ("bra", "brx"):
            self.branch(operands)
        elif new.name == "call":
            self.call(operands)
        else:
            self.fill(operands)

    def begin(self, statement: Statement) -> PtxInstruction:
        opcode, places = statement.opcode, statement.places
        if opcode not in self.opcodes:
            name, *modifiers = opcode.split(".")
            self.opcodes[opcode] = name, tuple(modifiers), tuple(filter(_TYPE.fullmatch, modifiers))
        if places not in self.frames:
            files = self.kernel.module.files
            own = [
                SourceFrame(files.get(f, ""), line, column) for f, line, column in places if line
            ]
            self.frames[places] = (*own, *self.outer)
        return PtxInstruction(
            opcode, *self.opcodes[opcode], statement.position, self.frames[places]
        )

    def split(self, text: str) -> list[str]:
        operands, at, text = [], 0, text.strip()
        while at < len(text):
            found = _OPERAND.match(text, at)
            if not found:
                raise self.unreadable(text[at:])
            operands.append(found[1].rstrip())
            at = found.end()
        return operands

    def unreadable(self, text: str) -> Error:
        error = self.kernel.error(f"cannot read the operand {quoted(text.strip())}", self.current)
        error.hint = "is a ';' missing?" if "\n" in text else None
        return error

    def fill(self, operands: list[str]) -> None:
        new = self.current
        has_result = new.name not in _NO_RESULT or "red" in new.modifiers
        has_result &= new.name != "tcgen05" or "ld" in new.modifiers
        for index, text in enumerate(operands):
            if text[0] == "[" and "]" in text:
                new.addresses += (self.address(text[1:].partition("]")[0].partition(",")[0]),)
                continue
            is_result = index == 0 and has_result
            parts = re.split("[,|]", text.strip("{}")) if text[0] == "{" or is_result else [text]
            values = tuple(self.operand(part.strip()) for part in parts)
            if is_result:
                new.outs = tuple(value if isinstance(value, str) else "_" for value in values)
            else:
                new.ins += values
        new.outs += (_CARRY,) * ("cc" in new.modifiers)
        new.ins += (_CARRY,) * (new.name in ("addc", "subc", "madc"))
        if new.name in _ACCESSES and not (new.addresses and (new.types or "bulk" in new.modifiers)):
            lacking = "a type" if new.addresses else "an address in brackets"
            raise self.kernel.error(f"{new.name} needs {lacking}", new)
        if new.name in _ACCESSES and not (new.ins or new.outs):
            raise self.kernel.error(f"{new.name} needs a register beside its address", new)

    def operand(self, text: str) -> Operand:
        known = self.names.get((self.scope, text))
        if isinstance(known, str):
            return known
        if text.startswith("!") and re.fullmatch(NAME, text[1:].strip()):
            return f"!{self.operand(text[1:].strip())}"
        base, offset, _ = self.address(text)
        if isinstance(base, int):
            return (base + offset) % (1 << 64)
        return "?" if offset else base

    def address(self, text: str) -> MemoryOperand:
        text, types = text.strip(), self.current.types
        if (value := constant(text, types[-1] if types else "")) is not None:
            return MemoryOperand(value, 0)
        found = _SUM.fullmatch(text)
        offset = integer(found[2] or found[3] or found[4] or "0") if found else None
        if not found or offset is None or abs(offset) >> 62:
            if _CONSTANT_EXPRESSION.fullmatch(text) or re.fullmatch(r"%\w+\s*\+[-+*\d ()]+", text):
                return MemoryOperand("?", 0)
            raise self.unreadable(text)
        named = self.resolve(found[1])
        if isinstance(named, PlacedVariable):
            if found[4]:
                offset *= int(re.sub(r"\D", "", named.variable.kind) or 8) // 8
            return MemoryOperand(named.address, offset, named.space)
        return MemoryOperand(named, offset)

    def resolve(self, name: str) -> Operand | PlacedVariable:
        if (self.scope, name) not in self.names:
            self.names[self.scope, name] = self.look_up(name)
        return self.names[self.scope, name]

    def look_up(self, name: str) -> Operand | PlacedVariable:
        index: int | None = self.scope
        declared = name.partition(".")[0]
        stem = declared.rstrip("0123456789")
        while index is not None:
            scope, key = self.function.scopes[index], f"{name}#{index}{self.suffix}"
            if (index, name) in self.names:
                return self.names[index, name]
            if variable := scope.variables.get(declared):
                return key if variable.space == "reg" else self.kernel.place(key, variable)
            rows = scope.register_rows
            if rows and any(declared[:n] in rows for n in range(len(stem), len(declared))):
                return key
            index = scope.parent
        variable = self.kernel.module.variables.get(name)
        return self.kernel.place(name, variable) if variable and variable.space != "reg" else name

    def enclosing(self, label: str) -> int:
        index: int | None = self.scope
        while index is not None:
            if label in self.function.scopes[index].labels:
                return index
            index = self.function.scopes[index].parent
        raise self.kernel.error(f"there is no label {quoted(label)}", self.current)

    def branch(self, operands: list[str]) -> None:
        new, labels = self.current, operands[-1:]
        if new.name == "brx" and len(operands) == 2:
            new.ins = (self.operand(operands[0]),)
            labels = self.function.scopes[self.enclosing(labels[0])].jump_tables.get(labels[0], [])
        if not labels or len(operands) != 1 + (new.name == "brx"):
            raise self.kernel.error("cannot tell where this branch goes", new)
        new.targets = tuple(f"{label}#{self.enclosing(label)}{self.suffix}" for label in labels)

    def call(self, operands: list[str]) -> None:
        """Inlines the callee. One with no body here, or a recursive one, stays a `call`."""
        new = self.current
        results = self.listed(operands.pop(0)) if operands and operands[0][0] == "(" else []
        if not operands:
            raise self.kernel.error("this call names no function", new)
        name, arguments = operands[0], self.listed(operands[1]) if operands[1:] else []
        callee = self.kernel.module.functions.get(name)
        if name in _NEVER_RETURN:
            new.name = "trap"
        elif not callee or name in self.callers or len(self.callers) > limits.NESTING:
            new.modifiers = (name,)
            new.outs = tuple(result for result in results if isinstance(result, str))
        else:
            if (len(callee.params), len(callee.results)) != (len(arguments), len(results)):
                raise self.kernel.error(f"this call does not match {quoted(name)}", new)
            names = [variable.name for variable in callee.params + callee.results]
            bound = dict(zip(names, arguments + results, strict=True))
            inner = _Inliner(self.kernel, callee, bound, self.callers, new.frames)
            if new.guard:
                new.name, new.targets = "bra", (inner.suffix,)
                new.guard = new.guard[1:] if new.guard[0] == "!" else f"!{new.guard}"
            else:
                new.name = "nop"
            inner.run()

    def listed(self, text: str) -> list[Operand | PlacedVariable]:
        names = [name.strip() for name in text.strip("()").split(",") if name.strip()]
        return [self.resolve(n) if re.fullmatch(NAME, n) else self.operand(n) for n in names]
