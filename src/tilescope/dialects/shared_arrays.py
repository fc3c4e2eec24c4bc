"""The `__shared__` arrays of a C++ file that is in another dialect, listed beside its layouts."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.expression.arrays import SharedArrays
from tilescope.dialects.expression.read import read as read_plain
from tilescope.errors import Error, Missing, TooLarge
from tilescope.interpreter.reading import SharedReading


def read_with_arrays(
    read: Callable[[str, Options], Document], text: str, options: Options, shared: SharedReading
) -> Document:
    try:
        document = read(text, options)
    except TooLarge:
        raise
    except Error as error:
        if isinstance(error, Missing) and shared.programs:
            raise
        if not (found := _with_arrays(Document(), text, options, shared)).layouts:
            raise
        return found
    return _with_arrays(document, text, options, shared)


def _with_arrays(
    document: Document, text: str, options: Options, shared: SharedReading
) -> Document:
    own = {key: partial(document.layouts.__getitem__, key) for key in document.layouts}
    # Otherwise it is plain CUDA that only names an instruction, as in `asm`.
    has_code = bool(own and shared.programs)
    if not shared.programs:
        with suppress(Error):
            read_plain(text, replace(options, dialect="c", ranges={}))
    if not shared.programs:
        return document
    arrays = SharedArrays(shared.programs[0], options)
    # Beside layouts of the file's own, dynamic memory is only the room that they are placed in.
    more = {
        key: build
        for key, build in arrays.builders.items()
        if key not in own and not (has_code and arrays.by_name[key].is_dynamic)
    }
    if not more:
        return document
    if has_code:
        return replace(document, layouts=LazyLayouts({**own, **more}), main=document.main_names)
    return Document(LazyLayouts({**more, **own}), tuple(more), document.aliases, dialect="c")
