"""Reports as one HTML file, with their pictures inside it: no script, and nothing to fetch."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape

from tilescope.errors import printable
from tilescope.jobs.check.record import Costed
from tilescope.jobs.check.report import conversion_lines, cost_lines
from tilescope.jobs.check.scenes import bank_scene
from tilescope.jobs.check.ttgir import COLUMNS, TtgirReport, row_cells
from tilescope.render.color import ALERT, INK, MUTED, RULE, css
from tilescope.render.figure import page_figure
from tilescope.render.scene import Page, Scene
from tilescope.render.svg import svg

_STYLE = f"""
body {{ font: 15px/1.5 system-ui, sans-serif; color: {css(INK)}; background: white; margin: 2em; }}
h1 {{ font-size: 1.4em; }} h2 {{ font-size: 1.1em; margin-top: 2em; }}
table {{ border-collapse: collapse; }}
th, td {{ text-align: left; vertical-align: top; padding: .3em 1.2em .3em 0; }}
tr {{ border-bottom: 1px solid {css(RULE)}; }}
td:not(:last-child) {{ white-space: nowrap; }}
.conflict td:nth-child(5) {{ color: {css(ALERT)}; font-weight: 600; }}
.unknown, .assumed {{ color: {css(MUTED)}; }}
pre {{ overflow-x: auto; }} svg {{ max-width: 100%; height: auto; }}
"""


def _text(text: str) -> str:
    return escape(printable(text))


def _page(title: str, body: Iterable[str]) -> str:
    head = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_text(title)}</title>\n<style>{_STYLE}</style>\n<h1>{_text(title)}</h1>"
    )
    return "\n".join([head, *body, "</html>\n"])


def _block(lines: Iterable[str]) -> str:
    return "<pre>" + "\n".join(map(_text, lines)) + "</pre>"


def _picture(scene: Scene) -> str:
    return svg(page_figure(Page((scene,))))


def report_page(title: str, lines: Iterable[str], scenes: Sequence[Scene]) -> str:
    """A report's text, and then its pictures."""
    return _page(title, [_block(lines), *(f"<p>{_picture(scene)}</p>" for scene in scenes)])


def lint_page(report: TtgirReport) -> str:
    """A row for each operation. Conflicts and conversions link to their details."""
    anchors: dict[int, str] = {}
    rows, details = [], []
    for access in report.accesses:
        # Repeated operations share one cost, and so one section.
        shared = id(access.counts or access.conversion)
        if shared not in anchors and (section := _details(access)):
            anchor = anchors[shared] = f"details-{len(anchors)}"
            heading = f"{access.name} at line {access.line} {access.location}"
            details += [f'<h2 id="{anchor}">{_text(heading)}</h2>', *section]
        rows.append(_row(access, anchors.get(shared)))
    header = "<tr>" + "".join(f"<th>{column}</th>" for column in COLUMNS) + "</tr>"
    assumed = [f'<p class="assumed">{_text(line)}</p>' for line in report.remarks]
    table = ["<table>", header, *rows, "</table>"] if rows else []
    return _page(report.title, [f"<p>{_text(report.summary)}</p>", *table, *assumed, *details])


def _row(access: Costed, anchor: str | None) -> str:
    cells = list(map(_text, row_cells(access)))
    if anchor:
        cells[2] = f'<a href="#{anchor}">{cells[2]}</a>'
    kind = "conflict" if access.finding else "unknown" if access.why_not else "fine"
    return f'<tr class="{kind}">' + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _details(access: Costed) -> list[str]:
    if access.conversion:
        return [_block(conversion_lines(access.conversion))]
    if access.banks and access.finding and not access.fault:
        lines = cost_lines(replace(access, name=access.tile))
        return [_block(lines), _picture(bank_scene(access.banks))]
    return []
