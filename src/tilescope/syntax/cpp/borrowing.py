"""Files that a text does not include and its build adds: its kernels' launch, and their types."""

import re
from collections.abc import Iterable
from functools import partial

from tilescope.syntax.cpp.checkout import Checkout
from tilescope.syntax.cpp.headers import NOT_CODE, Headers, several

CHOICE = "launch.file"
"""The define that picks one launching file of several, by the end of its path."""

_ATTRIBUTE = re.compile(r"\b__\w+__\s*\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)")
_KERNEL = re.compile(r"\b__global__\b[\w\s]{0,200}?\b(\w+)\s*\(")
_MOST_KERNELS = 100


def borrow_launch(headers: Headers, choice: object = None) -> None:
    """From the one file that includes the text and names a kernel, if the text launches none."""
    code = NOT_CODE.sub(" ", headers.main.text)
    kernels = list(dict.fromkeys(_KERNEL.findall(_ATTRIBUTE.sub("", code))))[:_MOST_KERNELS]
    if not kernels or any(len(re.findall(rf"\b{name}\b", code)) > 1 for name in kernels):
        return
    search = partial(Checkout.files_naming, kernels=kernels, folders=headers.folders)
    paths = headers.searched("a launch", search)
    chosen = [path for path in paths if not choice or path.as_posix().endswith(f"/{choice}")]
    if choice and not chosen:
        headers.ambiguous[str(choice)] = "it is not among the nearest files that name a kernel"
    elif chosen[1:]:
        headers.ambiguous["the launch"] = several(chosen, f"-D {CHOICE}={chosen[0].name} picks one")
    elif chosen and (header := headers.opened(chosen[0])):
        headers.launcher = header
        headers.borrow(header)


def borrow_types(headers: Headers, names: Iterable[str]) -> None:
    """Each from the one file that defines it, unless the text or its headers declare it."""
    for name in names:
        if any(name in header.declares for header in headers.found):
            continue
        search = partial(Checkout.files_defining, name=name, folders=headers.folders)
        paths, before = headers.searched(name, search), list(headers.found)
        if paths[1:]:
            headers.ambiguous[name] = several(paths, "include the right one")
        elif paths and (header := headers.opened(paths[0])):
            headers.borrow(header, f"{name} is taken from {header.file}.")
            # Two programs of one folder may each have their own struct of a name.
            ours = set[str]().union(*(each.defines for each in before))
            added = (each.defines for each in headers.found[len(before) :])
            if both := sorted(ours & set[str]().union(*added)):
                del headers.borrowed[header]
                headers.ambiguous[name] = f"{header.file} has it, but also another {both[0]}"
