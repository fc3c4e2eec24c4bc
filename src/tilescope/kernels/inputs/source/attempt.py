"""One compiler's try at a project: compile, cut what it refuses, and compile again."""

import re
from collections.abc import Iterator
from pathlib import Path

from tilescope.errors import Error
from tilescope.kernels.compiled import SourceLine
from tilescope.kernels.compilers.diagnostics import CompilerError, complaint_in, errors_in
from tilescope.kernels.compilers.drivers import HEADERS, STAND_INS, CompilerDriver
from tilescope.kernels.compilers.process import Workspace
from tilescope.kernels.inputs.names import bare_name
from tilescope.kernels.inputs.source.copies import MISSING, PROBE_FILE, SourceCopies
from tilescope.kernels.inputs.source.lexemes import text_at, words
from tilescope.kernels.inputs.source.macros import has_launch
from tilescope.kernels.inputs.source.outline import SourceItem
from tilescope.kernels.inputs.source.probes import LaunchProbes, ProbeLine, record
from tilescope.kernels.inputs.source.project import SourceFile, SourceProject
from tilescope.kernels.inputs.source.records import LaunchSite
from tilescope.kernels.inputs.source.shared import written_shared

_ROUNDS = 30
_STD_TEMPLATES = re.compile(
    r"numeric_limits|is_same|_constant|(true|false)_type|conditional|enable_if|is_floating|is_integral|array|swap|pair"
)
_STANDARD = re.compile(
    r"[a-z_]+|(?:sys/\w+|std\w+|assert|ctype|errno|float|inttypes|limits|math|memory|string|time|unistd)\.h"
)
_TYPES = {
    "cuda_fp16.h": re.compile(r"(?:__)?half2?$|__\w*half"),
    "cuda_bf16.h": re.compile(r"(?:__)?nv_bfloat16|__\w*bfloat16"),
    "cuda_fp8.h": re.compile("__nv_fp8"),
}
_SAFE_HEADER = re.compile(r"\w[\w+.-]*(?:/\w[\w+.-]*)*")
ASKED = "asked"
"""The key, and the kernel's name in its `LaunchSite`, of the instantiation that the user named."""


class CompileAttempt:
    def __init__(
        self, project: SourceProject, driver: CompilerDriver, space: Workspace, *, whole: bool
    ) -> None:
        """`whole` keeps host code, for a compiler that can instantiate kernels from it."""
        self.project, self.driver, self.space, self.whole = project, driver, space, whole
        asked = project.options.kernel
        self.wanted = {name for name in project.kernels if not asked or name == bare_name(asked)}
        if project.header:
            self.wanted = set(filter(project.concerns, self.wanted))
        self.failures: dict[str, Error] = {}
        """By kernel."""
        self.refused: dict[str, Error] = {}
        """Other declarations that were cut because they did not compile."""
        self.missing: list[str] = []
        self.folders = [self._linked(i, folder) for i, folder in enumerate(project.options.include)]
        self.shared = {file: list(written_shared(file, n)) for n, file in enumerate(project.files)}
        items = [item for _, item in project.declarations()]
        self.host = {item for item in items if not whole and _is_host_code(item)}
        formulas = {item.name for item in items if item.body and item not in self.host}
        self.host -= {item for item in items if item.name in formulas and item.body is None}
        others = {item for item in items if item.is_kernel and item.name not in self.wanted}
        cut = self.host | (others if self.wanted and not whole else set())
        self.kept = set().union(*(words(x.lexemes) for x in items if x not in cut))
        gone = {x.name for x in self.host} - {x.name for x in items if x not in cut and x.body}
        # clang's probes cannot tell instances apart, so only the one that was asked for is made.
        instantiates = driver.isa == "ptx" or not _spells_arguments(asked or "")
        launched = set() if whole else {*self.wanted}
        self.probes = LaunchProbes(project, launched, self.kept - gone, instantiates)
        self.copies = SourceCopies(self.probes, dict(self.shared), driver.name == "NVRTC", cut)
        self.copies.type_headers = [
            h for h, sign in _TYPES.items() if any(map(sign.match, self.kept))
        ]
        if not whole and driver.name != "NVRTC":
            self.copies.formulas = {x for x in items if x.is_function and x.is_plainly_host} - cut

    def _linked(self, index: int, folder: Path) -> str:
        """A name for a folder of the user's that is safe in a shell."""
        path = str(folder.resolve())
        if re.fullmatch(r"[\w/:\\.+-]+", path, re.ASCII):
            return path
        link = self.space.folder / f"include{index}"
        try:
            link.unlink(missing_ok=True)
            link.symlink_to(path, target_is_directory=True)
        except OSError as error:
            raise Error(f"cannot link to {folder}: {error.strerror}") from None
        return str(link)

    def run(self, target: str) -> str:
        """The assembly. Raises if the compiler refuses something that cannot be done without."""
        for round_ in range(_ROUNDS):
            again = " again, without what it refused" if round_ else ""
            name = self.project.main.name
            self.project.options.progress(f"compiling {name} with {self.driver.name}{again}")
            self._write()
            output = self.driver.run(self.space, target, self.folders)
            absent = re.findall(rf"warning[^\n]*{MISSING} <([^>\n]+)>", output.text)
            self.missing = list(dict.fromkeys(self.missing + absent))
            if output.succeeded:
                return self.space.read(self.driver.result)
            errors = errors_in(output.text)
            if not any([self._give_way(error) for error in errors]):  # noqa: C419
                break
        if errors:
            raise self._refusal(errors[0])
        raise Error(f"{self.driver.name} cannot compile {name}: {complaint_in(output.text)}")

    def _write(self) -> None:
        self.copies.probe_lines.clear()
        self.probes.sites.clear()
        for file in self.project.files:
            self.space.write(f"{file.alias}.h", self.copies.text_of(file))
        lines = [
            f"#define {name} {_value(value)}"
            for name, value in self.project.options.defines.items()
        ]
        for header in self._preludes():
            self.space.write(f"tilescope_{header}", (HEADERS / header).read_text("utf-8"))
            lines.insert(
                len(lines) - len(self.project.options.defines), f'#include "tilescope_{header}"'
            )
        lines.append(f'#include "{self.project.main.alias}.h"')
        self.space.write("unit.cu", "\n".join(lines) + self.copies.numbered(list(self._asked())))

    def _preludes(self) -> Iterator[str]:
        if self.driver.name == "NVRTC":
            yield "nvrtc.h"
            if "std" in self.kept and any(map(_STD_TEMPLATES.search, self.kept)):
                yield "nvrtc_std.h"
        elif self.stands_in_for_hip:
            yield "hip.h"
        yield "probes.h"

    @property
    def stands_in_for_hip(self) -> bool:
        """Unless the source defines HIP's words itself."""
        return "-nogpuinc" in self.driver.command and "__global__" not in self.project.macros

    def _asked(self) -> Iterator[ProbeLine]:
        """Instantiates the template that the user named."""
        asked = self.project.options.kernel or ""
        for name in sorted(self.wanted):
            file, item = self.project.kernels[name][0]
            if _spells_arguments(asked) and item.template and ASKED not in self.probes.refused:
                scoped = "::".join([*item.scope, name]) + asked[asked.index("<") :]
                site = record(len(self.probes.sites), [])
                self.probes.sites.append(LaunchSite(ASKED, file.place(item.start), (), False))
                yield ProbeLine(
                    f"__global__ void TILESCOPE_PROBE() {{ TILESCOPE_SIZES; int tilescope_top = 0; "
                    f"TILESCOPE_KERNEL({scoped}); {site} }}",
                    ASKED,
                    name,
                )

    def _give_way(self, error: CompilerError) -> bool:
        """Changes the copies so that this error goes, if that can be done."""
        header = error.missing_header
        if header and _SAFE_HEADER.fullmatch(header) and header not in self.missing:
            self.space.write(f"{STAND_INS}/{header}", "")
            self.missing.append(header)
            return True
        probes = [f.line for f in error.frames if f.file.endswith(PROBE_FILE)]
        for number in probes:
            line = self.copies.probe_lines[min(number, len(self.copies.probe_lines)) - 1]
            if line.kernel and (line.key == ASKED or not error.frames[0].file.endswith(PROBE_FILE)):
                self.failures.setdefault(line.kernel, self._refusal(error))
            self.probes.refused.add(line.key)
            return True
        for frame in error.frames:
            if file := self.file_of(frame):
                return self._cut(file, frame.line, error)
        return self._do_without(error.frames[0].file)

    def _do_without(self, path: str) -> bool:
        """Stands in for a library's header that is for host code, and does not compile."""
        named = {name for file in self.project.files for name in file.includes.values()}
        hosts = {name for name in named if isinstance(name, str) and path.endswith(f"/{name}")}
        new = hosts - self.copies.host_headers if self.driver.name == "NVRTC" else set()
        self.copies.host_headers |= new
        return bool(new)

    def _cut(self, file: SourceFile, line: int, error: CompilerError) -> bool:
        tables = self.copies.shapes[file]
        if any(file.line_at(one.end) == line for one in tables):
            self.copies.shapes[file] = [one for one in tables if file.line_at(one.end) != line]
            return True
        found = file.items_on(line)
        if file.text[file.span(line).start :][:1] == "#" or not found:
            return False
        for whole in found:
            for item in file.items_on(line, whole.methods) or file.parts(whole):
                self.copies.cut.add(item)
                if not re.search("already been|redefinition", error.message):
                    self.copies.cut.update(self._in_place_of(item))
                if item.is_kernel and len(self.project.kernels[item.name]) == 1:
                    self.probes.kernels.discard(item.name)
                if item not in self.host:
                    record = self.failures if item.is_kernel else self.refused
                    record.setdefault(item.name, self._refusal(error))
        return True

    def _in_place_of(self, item: SourceItem) -> list[SourceItem]:
        """Overloads and primary templates, which would silently serve once `item` is cut."""
        chosen = item.template or (item.is_function and not item.is_plainly_host)
        if not chosen or item.is_kernel or item.name in ("", "operator"):
            return []
        same = [x for _, x in self.project.declarations() if x.name == item.name]
        return [x for x in same if x.scope == item.scope] if item in same else []

    def file_of(self, frame: SourceLine) -> SourceFile | None:
        found = re.search(r"tilescope_file_(\d+)_", frame.file)
        files = self.project.files
        return files[int(found[1])] if found and int(found[1]) < len(files) else None

    def _refusal(self, error: CompilerError) -> Error:
        """The error at the user's line. One that follows from a cut is that cut's error."""
        message, span = error.message[:600], None
        names = re.findall(r"""["'](\w+)["']""", message)
        if frame := next((frame for frame in error.frames if self.file_of(frame)), None):
            file = self.file_of(frame) or self.project.main
            span = file.span(frame.line)
            names += re.findall(r"\w+", file.text[span.start : span.end])
            names += sorted(set().union(*map(words, self.project.macros.bodies(names))))
            message += f", in {file.name}" * (file.name != self.project.subject.name)
        elif not error.frames[0].file.endswith(PROBE_FILE):
            message += f", in {error.frames[0].file} (line {error.frames[0].line})"
        if causes := [self.refused[name] for name in names if name in self.refused]:
            return causes[0]
        hint = None
        absent = [name for name in self.missing_by_name() if not name.startswith("hip/")]
        is_unnamed = re.search("undefined|undeclared|unknown|name", message)
        if is_unnamed and self.stands_in_for_hip and not absent:
            hint = "without ROCm only the usual part of HIP is known: put hipcc on the PATH"
        elif is_unnamed and absent:
            hint = f"give -I DIR for a header that was not found: {', '.join(absent[:8])}"
        elif re.search(r"""identifier ["'][A-Z][A-Z\d_]*["']""", message):
            hint = "if the build defines it, give -D NAME=VALUE"
        return Error(f"{self.driver.name}: {message}", span, hint)

    def missing_by_name(self) -> list[str]:
        """The missing headers that are worth naming: not the standard's."""
        return [name for name in self.missing if not _STANDARD.fullmatch(name)]


def _spells_arguments(name: str) -> bool:
    """Names that reports give may leave them out: `gemm<...>@2`."""
    return "<" in name and "..." not in name and "@" not in name


def _is_host_code(item: SourceItem) -> bool:
    """A function that only returns an expression stays, since a launch may need it."""
    body = item.body or ()
    formula = text_at(body, 0) == "return" and sum(x.text == ";" for x in body) == 1
    simple = formula and item.name != "main" and all(map(_is_plain, item.parameters))
    launches = (
        bool(body)
        and not item.is_kernel
        and "__device__" not in words(item.head)
        and has_launch(body)
    )
    return launches or (item.is_plainly_host and not simple) or item.name == "PYBIND11_MODULE"


def _is_plain(parameter: tuple[str, str]) -> bool:
    return not re.search(r"[*&:]", parameter[1])


def _value(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)
