"""Finding, in a file's own repository, the headers that its build would be told about."""

from collections.abc import Iterable
from pathlib import Path

from tilescope.kernels.inputs.files import is_file

_ROOT_SIGNS = (".git", ".hg", "LICENSE", "LICENSE.txt", "LICENSE.md")
_USUAL_PLACES = ("include", ".", "*", "*/include", "*/*/include")


def folders_holding(headers: Iterable[str], source: Path) -> list[Path]:
    """For each header the nearest such folder, unless another is as near."""
    above = list(source.resolve().parents)
    roots = (n for n, up in enumerate(above) if any((up / x).exists() for x in _ROOT_SIGNS))
    above = above[: next(roots, -1) + 1]
    found = (_holder(header, above) for header in headers if ".." not in header)
    return list(dict.fromkeys(filter(None, found)))


def _holder(header: str, above: list[Path]) -> Path | None:
    for up in above:
        for place in _USUAL_PLACES:
            folders = up.glob(f"{place}/") if "*" in place else [up / place]
            if holders := [folder for folder in folders if is_file(folder / header)]:
                return holders[0] if len(holders) == 1 else None
    return None
