"""What carries over when a text changes: the layout on show, and the fields that were filled in."""

import json
import re
from typing import Any

from tilescope.dialects.document import Document
from tilescope.dialects.options import NAMED_OPTIONS
from tilescope.errors import Error, Missing, quoted
from tilescope.jobs.draw.pages import listed_names
from tilescope.workbench.sources import Json, Reader, Source, picked_in, source_from

_REFUSED, _ASKING, _DRAWN = range(3)
_FIRST_TRIED = (*NAMED_OPTIONS, "dialect", "tile")
"""These decide how a text is read at all."""


class Gone(Error):
    """An edit has removed the layout on show. No other may take its place unasked."""


def followed(document: Document, name: str | None, among: Any) -> str | None:
    """The layout on show, after an edit. `among` lists those of the text before the edit."""
    if not isinstance(among, list) or not among:
        return name
    if len(among) == 1:
        return among[0] if isinstance(among[0], str) and among[0] in document.layouts else None
    if name is None or name in document.layouts or name not in among:
        return name
    now = listed_names(document)
    if len(now) == len(among) and (renamed := now[among.index(name)]) not in among:
        return renamed
    raise Gone(
        f"{quoted(name)} is no longer a layout of this text",
        hint="undo the edit, or pick another under Layouts",
    )


def options(reader: Reader, request: Json) -> Json:
    """Which fields of an earlier text suit this one: all but those it refuses or contradicts."""
    source = source_from(request.get("source"))
    if source.is_kernel:
        return {"options": {}}  # Another kernel's block would be a guess.
    carried = json.loads(source.options)
    carried.pop("likely", None)  # They were accepted for the earlier text.
    kept: Json = {}
    for option in sorted(carried, key=lambda o: (*_FIRST_TRIED, o).index(o)):
        value = carried[option]
        if option not in NAMED_OPTIONS:
            before, after = (
                source._replace(options=json.dumps(some)) for some in (kept, kept | {option: value})
            )
            kept |= {option: value} if _suits(reader, before, after, option) else {}
        elif isinstance(value, dict) and (used := _mentioned(value, source.text)):
            kept[option] = used
    return {"options": kept}


def values(reader: Reader, request: Json) -> Json:
    """The values in a file that the user picked in the browser, which sends its text."""
    from tilescope.jobs.value_files import values_in

    text, name = request.get("text"), str(request.get("name"))
    if not isinstance(text, str):
        raise Error("the request has no text")
    try:
        return {"defines": values_in(text, name)}
    except Error as error:
        where = f" ({error.span.where})" if error.span else ""
        raise Error(error.message + where, hint=error.hint) from None


def _mentioned(values: Json, text: str) -> Json:
    words = set(re.findall(r"\w+", text))
    return {
        name: v for name, v in values.items() if words.issuperset(re.findall(r"\w+", name)[-1:])
    }


def _suits(reader: Reader, before: Source, after: Source, option: str) -> bool:
    (was, stated), (now, taken) = _outcome(reader, before), _outcome(reader, after)
    if option == "shape" and now == _ASKING:
        return False  # Nothing shows that it fits, and it comes back if it is asked for.
    return now >= was and stated.get(option) in (None, taken.get(option))


def _outcome(reader: Reader, source: Source) -> tuple[int, Json]:
    """How far reading gets, and the values that an option would silently overrule."""
    try:
        document = reader.document(source)
        if not document.layouts:
            return _DRAWN, {}
        layout = document.layouts[picked_in(document, source.name) or document.main_names[0]]
    except Missing:
        return _ASKING, {}
    except Error:
        return _REFUSED, {}
    return _DRAWN, {
        "dtype": layout.dtype,
        "target": document.target if document.transfers else None,
    }
