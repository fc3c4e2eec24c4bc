"""One reading of a text, in one language and with one kind of division: its layouts by name."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tilescope.core.axes import Axis, Role, role_named, shape_text
from tilescope.core.layout import Layout, output_axes
from tilescope.dialects.document import Options
from tilescope.dialects.expression.accesses import access
from tilescope.dialects.expression.arrays import SharedArrays
from tilescope.dialects.expression.header import axis_named, read_axes
from tilescope.dialects.expression.numbers import Arithmetic, Varying, as_masked
from tilescope.dialects.expression.subscripts import Subscript
from tilescope.errors import Error, Missing, Span, located
from tilescope.interpreter.launches import CHOICE
from tilescope.interpreter.program import Binding, Program, run
from tilescope.interpreter.reading import included_code
from tilescope.ir.masked import INVALID, Masked, valid_together
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import UNSIGNED, cast

_PYTHON = re.compile(r"\bdef |\blambda\b|\bint\(|\belse\b|//")
_THREADS = (Role.THREAD, Role.LANE)
_WARP = 32
_BUILT_IN = re.compile(r"(thread|block)Idx\.([xyz])")


class IndexSource:
    def __init__(
        self, text: str, options: Options, *, is_c: bool, truncates: bool, is_block: bool = True
    ) -> None:
        """With `is_block`, the range of `threadIdx` is the whole block's, and gives `blockDim`."""
        self.text, self.options, self.is_c, self._is_block = text, options, is_c, is_block
        self.arithmetic = Arithmetic(is_c, truncates, not truncates and bool(_PYTHON.search(text)))
        self.axes = {axis.name: axis for axis in read_axes(text, "inputs")}
        for name, size in options.ranges.items():
            self.axes[name] = self.axes.get(name, axis_named(name, size))._replace(size=size)
        self.program = self._run()
        self.incidental: set[str] = set()
        """What may be drawn but is not offered as an index: a local, or a launcher's status."""
        self.arrays: list[str] = []
        self.builders: dict[str, Callable[[], Layout]] = {}
        if is_c and "__shared__" in text + included_code():
            self.builders = self._with_arrays(SharedArrays(self.program, options))
        self.builders = self.builders or dict(self._found())

    @property
    def main(self) -> tuple[str, ...]:
        if not self.builders:
            from tilescope.dialects.possible import untaken_arrays

            for name, why in untaken_arrays(self.program).items():
                raise Error(f"{name} is not read: {why.message}", why.span, why.hint)
            raise Error("there is no expression in the text", Span(self.text, 0, len(self.text)))
        if self.arrays and (not self.axes or list(self.builders) == self.arrays):
            return tuple(self.arrays)
        return ("index" if "index" in self.builders else list(self.builders)[-1],)

    def _with_arrays(self, shared: SharedArrays) -> dict[str, Callable[[], Layout]]:
        """The arrays; and indices too, once there is a range for them to run over."""
        if subscript := Subscript.ending(self.text, shared):
            self.arrays = ["load"]
            return {
                use + f"@{line}" * bool(line): partial(self._access, subscript, use, line)
                for use in ("load", "store", "address")
                for line in (None, *subscript.lines)
            }
        self.arrays = list(shared.by_name)
        plain = {array.name for array in shared.by_name.values()}
        indices = self._found() if self.axes and self.arrays else ()
        return shared.builders | {name: build for name, build in indices if name not in plain}

    def _access(self, subscript: Subscript, direction: str, line: int | None) -> Layout:
        """Over the threads that are given, or launched; failing both, over one warp."""
        key = direction + f"@{line}" * bool(line)
        if any(axis.role in _THREADS for axis in self.axes.values()):
            return access(subscript, direction, line, partial(self._layout, names=list(self.axes)))
        kernel = subscript.shared.kernel(subscript.array)
        if block := self.program.launches.block(kernel):
            threads = {f"threadIdx.{axis}": size for axis, size in zip("xyz", block, strict=True)}
            return self._over(
                threads, key, f"the block is {shape_text(block)} threads, as launched"
            )
        text, start, end = kernel.span if kernel else (self.text, 0, None)
        lacking: tuple[str, ...] = ()
        try:
            access(subscript, direction, line, partial(self._layout, names=list(self.axes)))
        except Error as error:
            lacking = error.names if isinstance(error, Missing) else ()
        names = [name for name in lacking if role_named(name) in _THREADS]
        if all(map(_BUILT_IN.fullmatch, names)):  # A block of two dimensions has to be stated.
            names = sorted({*names, *re.findall(r"\bthreadIdx\.[xyz]\b", text[start:end])})
        if len(names) > 1:
            raise _missing_ranges(names, None)
        (name,) = names or ["threadIdx.x"]
        lanes = self.options.target.warp_size if self.options.target else _WARP
        try:
            return self._over({name: lanes}, key, f"{name} runs from 0 to {lanes - 1}", False)
        except Missing as error:
            if "blockDim.x" not in error.names:
                raise
            raise _missing_ranges([name], error.span) from None

    def _over(self, threads: dict[str, int], key: str, note: str, is_block: bool = True) -> Layout:
        if fixed := [name for name in threads if name in self.options.defines]:
            raise Error(f"{fixed[0]} has a value, and a cost needs all threads")
        options = replace(self.options, ranges={**threads, **self.options.ranges})
        source = IndexSource(self.text, options, is_c=True, truncates=True, is_block=is_block)
        layout = source.builders[key]()
        return replace(layout, notes=(*layout.notes, note))

    def _run(self) -> Program:
        inputs = {name: self._input(name) for name in self.axes}
        target = self.options.target
        constants: dict[str, Any] = {"warpSize": target.warp_size} if target else {}
        for name, axis in self.axes.items():
            if (found := _BUILT_IN.fullmatch(name)) and (self._is_block or found[1] == "block"):
                whole = "blockDim" if found[1] == "thread" else "gridDim"
                constants[f"{whole}.{found[2]}"] = cast(UNSIGNED, axis.size)
        vocabulary = self.arithmetic.vocabulary(constants, inputs)
        # A range replaces a variable of the same name, but never a helper function's own.
        has_functions = re.search(r"\bdef |\blambda\b|\)\s*(?:const\s*)?\{|\breturn\b", self.text)
        defines = {"INVALID": Varying(INVALID), **self.options.defines}
        defines |= {} if has_functions else inputs
        return run(self.text, vocabulary, "cpp" if self.is_c else "python", defines)

    def _input(self, name: str) -> Varying:
        built_in = self.is_c and _BUILT_IN.fullmatch(name)
        return Varying(Masked(self.axes[name].variable), UNSIGNED if built_in else None)

    def _found(self) -> Iterator[tuple[str, Callable[[], Layout]]]:
        program = self.program
        result = program.result
        if result and program.functions and not isinstance(result.node, tree.Call | tree.Operator):
            result = None  # What a typedef or a stray line leaves beside the functions.
        if result and any(f.span.start > result.span.start for f in program.functions.values()):
            result = None  # It only prepares for what follows.
        if not result:
            for name, binding in program.functions.items():
                yield from self._function(name, binding)
        if result or not program.functions:
            last = next(reversed(program.variables), None)
            for name, binding in program.variables.items():
                if self._varies(binding) or (name == last and not result):
                    if not isinstance(program.statements[-1], tree.Bind):
                        self.incidental.add(name)
                    yield name, partial(self._layout, binding, list(self.axes))
        if result:
            self.incidental.discard("index")
            yield "index", partial(self._layout, result, list(self.axes))

    @staticmethod
    def _varies(binding: Binding) -> bool:
        try:
            return isinstance(binding.value(), Varying)
        except Error:
            return False

    def _function(self, name: str, binding: Binding) -> Iterator[tuple[str, Callable[[], Layout]]]:
        """A function's result; or, for a kernel that returns nothing, its variables."""
        function = binding.node
        assert isinstance(function, tree.Function)
        parameters = function.parameters or ()
        own = [axis for p in parameters for axis in self.axes if axis.partition(".")[0] == p.name]
        taken = self._parameter_names()
        names = own + [other for other in self.axes if other.partition(".")[0] not in taken]
        returned = [n.value for n in tree.walk(*function.body) if isinstance(n, tree.Return)]
        if any(not (isinstance(n, tree.Constant) and n.value is None) for n in returned) or (
            returned and not self.is_c
        ):
            fixed = not any(isinstance(n, tree.Name) for n in tree.walk(*returned))
            launches = "<<<" in self.text[function.span.start : function.span.end]
            if launches or (fixed and len(self.program.functions) > 1):
                self.incidental.add(name)
            yield name, partial(self._result, binding, function, names)
            return
        given = {parameter.name for parameter in parameters}
        variables = {k: local for k, local in self.program.locals(name).items() if k not in given}
        varying = {key: local for key, local in variables.items() if self._varies(local)}
        for key, local in (varying or variables).items():
            self.incidental.add(key)
            yield key, partial(self._layout, local, names)

    def _parameter_names(self) -> set[str]:
        nodes = [binding.node for binding in self.program.functions.values()]
        lists = [node.parameters or () for node in nodes if isinstance(node, tree.Function)]
        return {parameter.name for parameters in lists for parameter in parameters}

    def _result(self, binding: Binding, function: tree.Function, names: list[str]) -> Layout:
        layout = self._layout(binding, names)
        unused = [p for p in function.parameters or () if not (p.default or p.variadic)]
        given = {name.partition(".")[0] for name in (*self.axes, *self.options.defines)}
        if unused := [p for p in unused if p.name and p.name not in given]:
            raise _missing_ranges([parameter.name for parameter in unused], unused[0].span)
        return layout

    def _layout(self, binding: Binding, names: list[str]) -> Layout:
        try:
            value = binding.value()
        except Missing as error:
            if CHOICE in error.names:
                raise
            raise _missing_ranges(error.names, error.span) from None
        stated = read_axes(self.text, "outputs")
        with located(binding.span):
            if value is None and not stated:
                raise Error("this gives no value")
            if not isinstance(value, tuple | list):
                value = [None] * len(stated) if value is None else [value]
            parts = [as_masked(item) for item in value]
            mask = valid_together(parts)
            used = {v.arg[0] for part in parts for v in part.value.variables | mask.variables}
            names = names + [name for name in self.axes if name in used and name not in names]
            return Layout(
                tuple(self.axes[name] for name in names),
                _as_stated(output_axes([part.value for part in parts], mask), stated),
                tuple(part.value for part in parts),
                mask,
                notes=tuple(self.arithmetic.notes),
            )


def _as_stated(needed: tuple[Axis, ...], stated: Sequence[Axis]) -> tuple[Axis, ...]:
    if len(stated) != len(needed):
        return needed
    # The comment may be older than an edit to the code.
    pairs = zip(stated, needed, strict=True)
    return tuple(axis._replace(size=max(axis.size, least.size)) for axis, least in pairs)


def _missing_ranges(names: Sequence[str], span: Span | None) -> Missing:
    listed = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
    options = " ".join(f"--range {name}=?" for name in names[:32])
    return Missing(
        f"{listed} {'has' if len(names) == 1 else 'have'} no range",
        span,
        f"give each variable's size, {options}, or a constant's value with -D NAME=VALUE",
        option="ranges",
        names=names,
    )
