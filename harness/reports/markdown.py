"""A page, as Markdown."""

import re
from collections.abc import Iterator, Sequence

from harness.reports.page import Facts, Listing, Note, Section, Table, Verdicts, verdict_table
from harness.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]|~#@]|:(?=//)|(?<=www)\.|\$(?!\d)")


def as_markdown(page: Section) -> str:
    return "\n\n".join(_parts(page, 1)) + "\n"


def _parts(section: Section, level: int) -> Iterator[str]:
    yield _heading(section.title, level)
    for block in section.blocks:
        match block:
            case Facts(rows):
                yield "\n".join(f"- **{name}:** {_text(value)}" for name, value in rows)
            case Note(text, warns):
                yield f"> {_text(text)}" if warns else _text(text)
            case Table(rows=[_, *_]):
                yield from (_heading(block.title, level + 1), _table(block))
            case Verdicts([_, *_]):
                yield _table(verdict_table(block))
            case Listing(title, text, is_diff) if text:
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
                body = printable(text.replace("\r\n", "\n").expandtabs(4)).rstrip("\n")
                yield from (_heading(title, level + 1), f"{fence}{'diff' * is_diff}\n{body}\n{fence}")
            case Section():
                yield from _parts(block, level + 1)


def _heading(title: str, level: int) -> str:
    return f"{'#' * level} {_text(title)}"


def _table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_text, cells))} |"

    rule = "|" + "".join("--:|" if header in table.numbers else "---|" for header in table.headers)
    return "\n".join([line(table.headers), rule, *(line(row) for row in (*table.rows, table.total) if row)])


def _text(text: str) -> str:
    safe = _MARKUP.sub(r"\\\g<0>", printable(text))
    return safe.replace("&", "&amp;").replace("<", "&lt;").replace("\n", "<br>")
