"""A page as Markdown."""

import re
from collections.abc import Iterator, Sequence

from harness.reports.page import Facts, Listing, NoteBlock, Section, Table, VerdictsBlock
from harness.text import printable

# Markup characters, and what a renderer would turn into a link, a mention or a formula.
_NEEDS_ESCAPE = re.compile(r"[\\`*_\[\]|~#@]|:(?=//)|(?<=www)\.|\$(?!\d)")
_MIN_FENCE_LENGTH = 3
_TAB_WIDTH = 4


def as_markdown(page: Section) -> str:
    return "\n\n".join(_paragraphs(page, level=1)) + "\n"


def _paragraphs(section: Section, level: int) -> Iterator[str]:
    """Yield a section's heading and blocks. Charts are left out."""
    yield _heading(section.title, level)
    for block in section.blocks:
        match block:
            case Facts():
                yield "\n".join(f"- **{label}:** {_escape(text)}" for label, text in block.rows)
            case NoteBlock():
                yield f"> {_escape(block.text)}" if block.is_warning else _escape(block.text)
            case Table() if block.rows:
                yield _heading(block.title, level + 1)
                yield _table(block)
            case VerdictsBlock() if block.verdicts:
                yield _table(block.as_table())
            case Listing() if block.text:
                yield _heading(block.title, level + 1)
                yield _code_block(block)
            case Section():
                yield from _paragraphs(block, level + 1)


def _heading(title: str, level: int) -> str:
    return f"{'#' * level} {_escape(title)}"


def _table(table: Table) -> str:
    alignments = ["--:" if header in table.numbers else "---" for header in table.headers]
    lines = [_table_row(table.headers), f"|{'|'.join(alignments)}|"]
    lines.extend(_table_row(row) for row in table.rows)
    if table.total:
        lines.append(_table_row(table.total))
    return "\n".join(lines)


def _table_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(_escape(cell) for cell in cells)} |"


def _code_block(listing: Listing) -> str:
    # The fence must be longer than any run of backticks in the text, or the text could close it.
    longest_run = max((len(run) for run in re.findall("`+", listing.text)), default=0)
    fence = "`" * max(_MIN_FENCE_LENGTH, longest_run + 1)
    language = "diff" if listing.is_diff else ""
    body = printable(listing.text.replace("\r\n", "\n").expandtabs(_TAB_WIDTH)).rstrip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def _escape(text: str) -> str:
    """Make text safe to stand on one line of Markdown, with no markup or HTML of its own."""
    escaped = _NEEDS_ESCAPE.sub(r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace("\n", "<br>")
