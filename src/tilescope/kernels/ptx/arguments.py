"""The kernel's arguments: those given, pointers, and scalars that have to be assumed."""

from collections import defaultdict

from tilescope.errors import Error
from tilescope.kernels.ptx.link import (
    PARAM_SPACING,
    POINTER_SPACING,
    LinkedKernel,
    MemoryOperand,
    Operand,
    float_bits,
)
from tilescope.kernels.ptx.state import BlockState
from tilescope.kernels.ptx.values import RegisterValue, number, unknown
from tilescope.kernels.trace import ASSUMED_GRID, Region

_Field = tuple[int, int]


class KernelArguments:
    def __init__(self, state: BlockState) -> None:
        self.launch, self.taints = state.launch, state.taints
        self.params = state.kernel.function.params
        self.assumed: dict[str, int | float] = {"grid": ASSUMED_GRID[0]}
        self._check()
        marked = {(i, 0) for i, param in enumerate(self.params) if param.pointer}
        pointers = _used_as_pointers(state.kernel, marked) | marked
        if self.launch.pointers is not None:
            pointers = {(i, at) for i, at in pointers if self.params[i].array}
            pointers |= {(position, 0) for position in self.launch.pointers}
        fields = sorted(field for field in pointers if not self._is_null(field))
        self._pointers = {field: (n + 1) * POINTER_SPACING for n, field in enumerate(fields)}

    @property
    def regions(self) -> list[Region]:
        return [Region("global", self._name(f), start, None) for f, start in self._pointers.items()]

    def load(self, address: int, size: int, kind: str) -> RegisterValue:
        """`size` bytes, read as a `kind`."""
        field = position, offset = divmod(address, PARAM_SPACING)
        if not 0 <= position < len(self.params):
            return unknown(self.taints.cause("a read past the kernel's parameters"))
        param, args = self.params[position], self.launch.args
        if field in self._pointers and size == 8:
            return number(self._pointers[field] + int(args.get(field, 0)) % 256)
        if not param.array:
            whole = self._scalar(position)
            return RegisterValue(whole.bits >> 8 * offset, None, whole.taint)
        if field not in args:
            flag = f"--arg {self._name(field)}=..."
            return unknown(self.taints.cause("a struct that was not given ({})", flag))
        starts = [at for at in range(size) if (position, offset + at) in args]
        bits = 0
        for start, end in zip(starts, [*starts[1:], size], strict=True):
            bits |= _encoded(args[position, offset + start], end - start, kind) << 8 * start
        return number(bits)

    def _scalar(self, position: int) -> RegisterValue:
        param, name = self.params[position], self.launch.name_of(position)
        if (position, 0) in self.launch.args:
            return number(_encoded(self.launch.args[position, 0], param.size, param.kind))
        value = 1.0 if param.kind[0] == "f" else self.launch.guess if param.size > 1 else 1
        self.assumed[name] = value
        return number(_encoded(value, param.size, param.kind), self.taints.assumption(name))

    def _is_null(self, field: _Field) -> bool:
        return self.launch.args.get(field) == 0

    def _name(self, field: _Field) -> str:
        position, offset = field
        in_struct = position < len(self.params) and self.params[position].array
        return self.launch.name_of(position) + (f"+{offset}" if in_struct else "")

    def _check(self) -> None:
        for (position, offset), value in self.launch.args.items():
            name, count = self.launch.name_of(position), len(self.params)
            if not 0 <= position < count:
                raise Error(f"there is no argument {position}: this kernel has {count}, from 0")
            param = self.params[position]
            if not 0 <= offset < (param.size if param.array else 1):
                what = f"has {param.size} bytes" if param.array else "is not a struct"
                raise Error(f"argument {name} {what}, so it has no field at byte {offset}")
            bits = 64 if param.array else 8 * param.size
            if isinstance(value, float):
                if param.kind[0] in "su" and not param.array and not value.is_integer():
                    raise Error(f"argument {name} is an integer, and cannot be {value}")
            elif not -(1 << bits) <= 2 * value < 2 << bits:
                raise Error(f"argument {name} has {bits} bits, which cannot hold this value")


def _encoded(value: int | float, size: int, kind: str) -> int:
    if kind[0] == "f" or (isinstance(value, float) and (kind[0] == "b" or not value.is_integer())):
        return float_bits(float(value), 8 * size)
    return int(value) % (1 << 8 * size)


def _used_as_pointers(kernel: LinkedKernel, marked: set[_Field]) -> set[_Field]:
    """The 64-bit arguments that are addresses. One that is added to another's address is not."""
    loaded = _loaded_fields(kernel)
    flows: dict[Operand, list[str]] = defaultdict(list)
    sure, bases = set(marked), set()
    for one in kernel.instructions:
        terms = {"mov": one.ins, "add": one.ins, "selp": one.ins[:2], "mad": one.ins[2:]}
        if one.name in ("and", "or") and any(isinstance(x, int) for x in one.ins):
            # Rounding to an alignment keeps the high bits, which masking an offset does not.
            keeps = one.name == "or" or any(isinstance(x, int) and x >> 63 for x in one.ins)
            terms[one.name] = one.ins * keeps
        for term in terms.get(one.name, one.ins[:1] if one.name in ("sub", "cvta") else ()):
            flows[term] += one.outs
        used = [address.base for address in one.addresses] if one.name != "prefetch" else []
        used += one.ins if one.name == "cvta" else ()
        sure.update(loaded[base] for base in used if base in loaded)
        bases.update(used)
    reaching: dict[Operand, set[_Field]] = defaultdict(set)
    for register, field in loaded.items():
        pending = [register]
        while pending:
            if field not in reaching[current := pending.pop()]:
                reaching[current].add(field)
                pending += flows.get(current, ())
    choices = (reaching[base] for base in bases)
    return sure | {min(fields) for fields in choices if fields and not fields & sure}


def _loaded_fields(kernel: LinkedKernel) -> dict[Operand, _Field]:
    """Registers that hold a 64-bit argument, or such a field of one."""
    starts = {position * PARAM_SPACING for position in range(len(kernel.function.params))}
    copies: dict[Operand, int] = {}
    loaded: dict[Operand, _Field] = {}
    for one in kernel.instructions:
        if one.name == "mov" and len(one.ins) == len(one.outs) == 1:
            if isinstance(one.ins[0], int) and one.ins[0] in starts:
                copies[one.outs[0]] = one.ins[0]
            elif one.ins[0] in loaded:
                loaded[one.outs[0]] = loaded[one.ins[0]]
        elif one.name == "ld" and one.spaces == ["param"] and one.opcode.endswith(("u64", "b64")):
            base, offset, space = one.addresses[0] if one.addresses else MemoryOperand("", 0)
            start = base if space == "param" and isinstance(base, int) else copies.get(base)
            for index, register in enumerate(one.outs if start is not None else ()):
                field = divmod((start or 0) + offset + 8 * index, PARAM_SPACING)
                if 0 <= field[0] < len(starts):
                    loaded[register] = field
    return loaded
