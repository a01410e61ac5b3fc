"""Findings as a notebook shows them."""

import html
import linecache
import os
from collections.abc import Sequence

from graphstep._finding import Finding

_COLORS = {"error": "#d0342c", "warning": "#b7791f", "note": "#6b7280"}
_VERDICTS = {
    "replayable": ("Replayable", "#2f855a"),
    "not-replayable": ("Not replayable", _COLORS["error"]),
    "not-checked": ("Not checked", _COLORS["warning"]),
    "failed": ("Failed", _COLORS["error"]),
}
_LINES_AROUND = 2


def _place(file: str, line: int) -> str:
    return html.escape(
        f"{os.path.basename(file)}:{line}" if os.path.exists(file) else f"line {line} of its cell"
    )


def _source(file: str, line: int) -> str:
    rows = [
        f'<span style="{"background:#f6c34355;font-weight:bold" if number == line else ""}">'
        f"{number:>4}  {html.escape(text.rstrip())}</span>"
        for number in range(max(line - _LINES_AROUND, 1), line + _LINES_AROUND + 1)
        if (text := linecache.getline(file, number))
    ]
    return '<pre style="margin:4px 0">' + "\n".join(rows) + "</pre>" if rows else ""


def finding_html(finding: Finding, footer: str = "") -> str:
    color = _COLORS[finding.severity]
    parts = [f'<b style="color:{color}">{html.escape(f"{finding.severity}: {finding.rule}")}</b>']
    parts.append(f" ({html.escape(finding.evidence)}{', accepted' if finding.accepted else ''})")
    if finding.file and finding.line:
        parts.append(f" at {_place(finding.file, finding.line)}{_source(finding.file, finding.line)}")
    parts.append(f"<div>{html.escape(finding.message)}</div>")
    for other in finding.related:
        parts.append(f"<div>• {_place(other['file'], other['line'])}: {html.escape(other['role'])}</div>")
    if finding.fix:
        parts.append(f"<div><b>Fix:</b> {html.escape(finding.fix)}</div>")
    if footer:
        parts.append(f"<div><code>{html.escape(footer)}</code></div>")
    style = f"border-left:3px solid {color};padding:2px 10px;margin:8px 0"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def report_html(verdict: str, summary: str, findings: Sequence[Finding]) -> str:
    title, color = _VERDICTS[verdict]
    heading = f'<div><b style="color:{color}">{title}</b> {html.escape(summary)}</div>'
    return f"<div>{heading}{''.join(map(finding_html, findings))}</div>"
