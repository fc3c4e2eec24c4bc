"""CuTe text to layouts: tell a print from C++ and from Python, and list what it holds."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from tilescope.core.layout import Layout
from tilescope.dialects.cute import ATOM_SIGNS, CODE_SIGNS, MLIR_SIGNS, PRINTED_SIGNS
from tilescope.dialects.cute.algebra.layout import Form
from tilescope.dialects.cute.layouts import as_layout
from tilescope.dialects.cute.messages import is_message
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.includes import borrow_for
from tilescope.errors import Error
from tilescope.interpreter.reading import READING, included_code

_COMMENTS = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|#[ \t][^\n]*"
_STATEMENTS = r"\b(?:using|auto|typedef|constexpr|import) \w|= ?cute\.\w"
_BUILDERS = r"CollectiveBuilder|_trivial_tiled_mma ?<|make_simt_gmem"
_PARTITIONS = r"partition_(?:shape_|fragment_)?[A-DS]\b"
_IMPORTS_THE_DSL = r"(?m:^(?:import|from) cutlass\b)"
_BARE_LITERAL = r"[(,<] ?\d{1,40}:-?\d"


def read(text: str, options: Options) -> Document:
    code = re.sub(_COMMENTS, " ", text) if "/" in text or "#" in text else text
    code += re.sub(_COMMENTS, " ", included_code())
    if re.search(MLIR_SIGNS, code) and not re.search(_IMPORTS_THE_DSL, code):
        from tilescope.dialects.cute.dsl.mlir import typed_values

        build = partial(as_layout, options=options, marks=False, dsl=True)
        if values := typed_values(text, options):
            return _listed(values, tuple(values), build, options, _atoms())
    if re.search(_IMPORTS_THE_DSL, code):
        return _read_code(text, code, options, None)
    atoms = None
    if re.search(f"{ATOM_SIGNS}|{_BUILDERS}|{_PARTITIONS}", _with_defines(code, options)):
        atoms = _atoms()
    # A print that is only in a comment says nothing about the code around it.
    shown = code if re.search(_STATEMENTS, code) else text
    if is_message(text):
        return _read_code(text, code, options, atoms)
    if atoms and (spelled := atoms.read_spelled(shown, options)):
        document: Document = spelled
        return document
    if _is_code(code, bool(atoms)):
        return _read_code(text, code, options, atoms)
    from tilescope.dialects.cute.logs import printed_values
    from tilescope.dialects.cute.printed import has_marks

    build = partial(as_layout, options=options, marks=has_marks(text), dsl="S<" in text)
    values = printed_values(text, options)
    return _document({name: partial(_built, build, v) for name, v in values.items()})


def _with_defines(code: str, options: Options) -> str:
    return " ".join([code, *(each for each in options.defines.values() if isinstance(each, str))])


def _atoms() -> ModuleType:
    return import_module("tilescope.dialects.cute.atoms.read")


def _is_code(code: str, has_atoms: bool) -> bool:
    if re.search(_STATEMENTS, code) and (has_atoms or re.search(CODE_SIGNS, code)):
        return True
    if re.search(PRINTED_SIGNS, code) or re.search(_BARE_LITERAL, code) or "!cute." in code:
        return False
    return has_atoms or bool(re.search(f"{CODE_SIGNS}|{_STATEMENTS}|\\{{\\}}", code))


def _built(build: Callable[[Any], Layout], value: Any) -> Layout:
    if isinstance(value, Error):
        raise value
    return build(value)


def _document(builders: dict[str, Callable[[], Layout]], main: tuple[str, ...] = ()) -> Document:
    layouts = LazyLayouts(builders)
    if len(layouts) == 1:
        layouts[next(iter(layouts))]  # With nothing else to offer, refuse at once.
    return Document(layouts, main)


def _read_code(text: str, code: str, options: Options, atoms: ModuleType | None) -> Document:
    from tilescope.dialects.cute.code import built_values, language_of
    from tilescope.interpreter.program import unknown_to

    def wanted(value: Any) -> bool:
        return isinstance(value, Form) or bool(atoms and atoms.is_instruction(value))

    if language_of(code) == "python":
        from tilescope.dialects.cute.dsl.source import python_values

        atoms = _atoms()
        build = partial(as_layout, options=options, marks=False, dsl="make_swizzle" in code)
        return _listed(*python_values(text, options, wanted), build, options, atoms)
    vocabulary = _cpp_vocabulary(code, options, atoms)
    if (reading := READING.get()) and reading.headers:
        borrow_for(reading.headers, options, partial(unknown_to, vocabulary))
        if reading.headers.borrowed:
            atoms = _atoms()
            vocabulary = _cpp_vocabulary(code + included_code(), options, atoms)
    found = built_values(text, vocabulary, "cpp", options, wanted)
    return _listed(*found, partial(as_layout, options=options), options, atoms)


def _cpp_vocabulary(code: str, options: Options, atoms: ModuleType | None) -> Any:
    from tilescope.dialects.cute import cpp

    vocabulary = cpp.cpp_vocabulary(options)
    if atoms:
        vocabulary = atoms.extended(vocabulary)
    if re.search(_BUILDERS, _with_defines(code, options)):
        from tilescope.dialects.cute.atoms.builders import BUILDERS

        vocabulary = cpp.combined(vocabulary, BUILDERS)
    return vocabulary


def _listed(
    values: dict[str, Any],
    mains: tuple[str, ...],
    build: Callable[[Any], Layout],
    options: Options,
    atoms: ModuleType | None,
) -> Document:
    builders: dict[str, Callable[[], Layout]] = {}
    main: list[str] = []
    only: Document | None = None
    for name, value in values.items():
        if not (atoms and atoms.is_instruction(value)):
            builders[name] = partial(_built, build, value)
            main += [name] * (name in mains)
            continue
        try:
            operands: Document = atoms.operands(value, options)
        except Error as refusal:
            builders[name] = partial(_built, build, refusal)
            main += [name] * (name in mains)
            continue
        if mains == (name,):
            only = operands
            continue
        for key in operands.layouts:
            builders[f"{name}.{key}"] = partial(operands.pick, key)
            main += [f"{name}.{key}"] * (name in mains)
    return _with_variables(only, builders) if only else _document(builders, tuple(main))


def _with_variables(operands: Document, builders: dict[str, Callable[[], Layout]]) -> Document:
    """The operands of the one main instruction, and then the layouts that it was built from."""
    if not builders:
        return operands
    own = {key: partial(operands.pick, key) for key in operands.layouts}
    layouts = LazyLayouts({**own, **{k: v for k, v in builders.items() if k not in own}})
    return replace(operands, layouts=layouts, main=operands.main_names)
