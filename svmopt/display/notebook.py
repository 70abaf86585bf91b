"""A table as HTML."""

import html
import re
from collections.abc import Sequence

from svmopt.display.table import Table, printable


def to_html(table: Table) -> str:
    rows, numeric, below = table.spelled()
    header = _row("th", [printable(name) for name in table.columns], numeric) if table.columns and rows else ""
    body = "".join(_row("td", row, numeric) for row in rows)
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{_escaped(printable(table.title))}</strong></p>"
        f'<table style="margin-left: 0"><thead>{header}</thead><tbody>{body}</tbody></table>'
        + "".join(f"<p><small>{_escaped(line)}</small></p>" for line in below)
        + "</div>"
    )


def _row(tag: str, cells: Sequence[str], numeric: list[bool]) -> str:
    sides = ("right" if each else "left" for each in numeric)
    parts = (
        f'<{tag} style="text-align: {side}">{_escaped(cell)}</{tag}>' for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"


def _escaped(text: str) -> str:
    # Not every notebook honours MathJax's ignore classes, but none matches a delimiter across elements.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))
