"""The workbench as one HTML file: the page, its styles, its modules and its data.

The modules in `web/` are standard JavaScript modules. Each goes into the file as it was written,
inside a function that takes the place of its `import` and `export`, because a page that is mailed
or shown in a notebook has nowhere to import from.
"""

import base64
import hashlib
import json
import posixpath
import re
import zlib
from collections.abc import Mapping
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from tilescope.render.color import PALETTES

_STYLES = ("base.css", "layout.css", "kernel.css")
_KERNEL_MODULES = ("lines", "listing", "kernel", "remedy")
"""A saved page with no kernel leaves these out, to stay small."""
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([./\w]*/(\w+))\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)


def document(boot: Mapping[str, Any], kernels: bool = True) -> str:
    """`boot` is what `web/main.js` starts from. It is packed, so no name in it is ever markup."""
    palettes = {name: palette._asdict() for name, palette in PALETTES.items()}
    data = json.dumps({**boot, "palettes": palettes}, separators=(",", ":"), allow_nan=False)
    script = _script(() if kernels else _KERNEL_MODULES)
    return Template(_source("page.html")).substitute(
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style="".join(map(_source, _STYLES)),
        script=script,
        boot=base64.b64encode(zlib.compress(data.encode())).decode(),
    )


def notebook_frame(html: str, still: bytes | None) -> str:
    """A page in a frame of its own, so that it shares nothing with the notebook or other cells.

    A notebook that is not trusted removes the frame, and that uncovers the PNG `still`.
    """
    frame = (
        f'<iframe srcdoc="{escape(html)}" title="tilescope" sandbox="allow-scripts allow-downloads"'
        ' allow="clipboard-write *" style="display:block;box-sizing:border-box;width:100%;'
        'height:600px;border:1px solid #8884;border-radius:8px"></iframe>'
    )
    if still is None:
        return frame
    data = base64.b64encode(still).decode()
    return (
        f'{frame}<img alt="tilescope" src="data:image/png;base64,{data}">'
        "<style>iframe[title=tilescope] + img { display: none !important }</style>"
    )


def _source(name: str) -> str:
    return (files("tilescope.workbench") / "web" / name).read_text(encoding="utf-8")


@cache
def _script(left_out: tuple[str, ...]) -> str:
    """Every module after those it imports. Their exports are left in `window.tilescope`."""
    wrapped = {name: f"modules.{name} = {{}};\n" for name in left_out}

    def add(path: str) -> None:
        source, (folder, name) = _source(f"{path}.js"), posixpath.split(path)
        for _, relative, needed in _IMPORT.findall(source):
            if needed not in wrapped:
                add(posixpath.normpath(posixpath.join(folder, relative)))
        names = ", ".join(exported for _, exported in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", _IMPORT.sub(r"const \1 = modules.\3;", source))
        wrapped[name] = f"modules.{name} = (() => {{\n{body}return {{ {names} }};\n}})();\n"

    add("main")
    return '\n"use strict";\nconst modules = (window.tilescope = {});\n' + "".join(wrapped.values())
