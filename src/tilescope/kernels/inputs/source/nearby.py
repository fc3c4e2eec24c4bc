"""Finding, in a file's own repository, what its build would bring: headers, and launches."""

from collections.abc import Iterable
from pathlib import Path

from tilescope import limits
from tilescope.kernels.inputs.files import is_file

_ROOT_SIGNS = (".git", ".hg", "LICENSE", "LICENSE.txt", "LICENSE.md")
_USUAL_PLACES = ("include", ".", "*", "*/include", "*/*/include")


def folders_holding(headers: Iterable[str], source: Path) -> list[Path]:
    """For each header the nearest such folder, unless another is as near."""
    above = _folders_above(source)
    found = (_holder(header, above) for header in headers if ".." not in header)
    return list(dict.fromkeys(filter(None, found)))


def sources_near(header: Path) -> list[Path]:
    """Those that may include it, the nearest first."""
    found = (path for up in _folders_above(header) for path in sorted(up.glob("*")))
    return [path for path in found if path.suffix in (".cu", ".hip")][: limits.KERNEL_HEADERS]


def _folders_above(source: Path) -> list[Path]:
    """Up to the repository's root. None outside a repository."""
    above = list(source.resolve().parents)
    roots = (n for n, up in enumerate(above) if any((up / x).exists() for x in _ROOT_SIGNS))
    return above[: next(roots, -1) + 1]


def _holder(header: str, above: list[Path]) -> Path | None:
    for up in above:
        for place in _USUAL_PLACES:
            folders = up.glob(f"{place}/") if "*" in place else [up / place]
            if holders := [folder for folder in folders if is_file(folder / header)]:
                return holders[0] if len(holders) == 1 else None
    return None
