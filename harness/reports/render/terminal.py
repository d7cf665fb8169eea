"""A page for a terminal or a text file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO

import rich.box
import rich.table
from rich.console import Console, RenderableType
from rich.text import Text

from harness.reports.page import Block, Facts, IdCell, Listing, NoteBlock, Section, Table, VerdictsBlock
from harness.text import printable

_FILE_WIDTH = 120
_MIN_WRAPPED_WIDTH = 14
_COLUMN_GAP = 2
_TAB_WIDTH = 4
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_page(page: Section, file: IO[str]) -> None:
    """Print a page, in colour and to the terminal's width if `file` is a terminal."""
    console = Console(
        file=file, width=None if file.isatty() else _FILE_WIDTH, markup=False, emoji=False, highlight=False
    )
    with console.capture() as capture:
        for part in _draw_page(page, console.width):
            console.print(part, soft_wrap=isinstance(part, Text))
    for line in capture.get().lstrip("\n").splitlines():
        file.write(f"{line.rstrip()}\n")


def _draw_page(page: Section, width: int) -> Iterator[RenderableType]:
    """Draw the title and the blocks. A warning that opens the page goes above the title."""
    blocks = page.blocks
    first = blocks[0]
    if isinstance(first, NoteBlock) and first.is_warning:
        yield _draw_note(first)
        blocks = blocks[1:]
    yield Text(printable(page.title), "bold")
    yield from _draw_blocks(blocks, width)


def _draw_blocks(blocks: Sequence[Block], width: int) -> Iterator[RenderableType]:
    for block in blocks:
        match block:
            case Facts():
                yield _draw_facts(block)
            case NoteBlock():
                yield _draw_note(block)
            case Table() if block.rows:
                yield _draw_heading(block.title)
                for part in _split_to_fit(block, width):
                    yield _draw_table(part)
            case VerdictsBlock() if block.verdicts:
                yield ""
                yield _draw_table(block.as_table())
            case Listing() if block.text:
                yield _draw_heading(block.title)
                yield from _draw_lines(block)
            case Section():
                yield _draw_heading(block.title)
                yield from _draw_blocks(block.blocks, width)


def _draw_heading(title: str) -> Text:
    return Text(f"\n{printable(title)}", "bold")


def _draw_note(note: NoteBlock) -> Text:
    return Text(f"\n{printable(note.text)}", "bold yellow" if note.is_warning else "")


def _draw_facts(facts: Facts) -> RenderableType:
    grid = rich.table.Table.grid(padding=(0, _COLUMN_GAP))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in facts.rows:
        grid.add_row(printable(label), printable(text))
    return grid


def _draw_lines(listing: Listing) -> Iterator[Text]:
    for line in printable(listing.text.replace("\r\n", "\n").expandtabs(_TAB_WIDTH)).splitlines():
        yield Text(line, _DIFF_STYLES.get(line[:1], "") if listing.is_diff else "")


def _draw_table(table: Table) -> RenderableType:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, header in enumerate(table.headers):
        cells = [header, *(row[column] for row in table.rows)]
        min_width = _min_width(table, column)
        grid.add_column(
            printable(header),
            justify="right" if header in table.numbers else "left",
            overflow="fold",
            no_wrap=all(len(cell) <= min_width for cell in cells),
        )
    for row in table.rows:
        grid.add_row(*(printable(cell) for cell in row))
    if table.total:
        grid.add_row(*table.total, style="bold")
    return grid


def _min_width(table: Table, column: int) -> int:
    """Return the least width that a column needs. Figures and ids are never broken, but words may wrap."""
    header = table.headers[column]
    cells = [header, *(row[column] for row in table.rows)]
    if table.total:
        cells.append(table.total[column])
    stays_whole = header in table.numbers or isinstance(table.rows[0][column], IdCell)
    longest = max(len(cell) for cell in cells)
    return min(longest, _FILE_WIDTH if stays_whole else _MIN_WRAPPED_WIDTH)


def _split_to_fit(table: Table, width: int) -> list[Table]:
    """Split a table that is too wide into several, each of which starts with the first column."""
    min_widths = [_min_width(table, column) for column in range(len(table.headers))]
    column_groups = [[0]]
    for column in range(1, len(table.headers)):
        group = column_groups[-1]
        needed = sum(min_widths[each] + _COLUMN_GAP for each in group) + min_widths[column]
        if len(group) > 1 and needed > width:
            column_groups.append([0, column])
        else:
            group.append(column)
    return [_with_columns(table, columns) for columns in column_groups]


def _with_columns(table: Table, columns: Sequence[int]) -> Table:
    def select(row: Sequence[str]) -> list[str]:
        return [row[column] for column in columns]

    return replace(
        table,
        headers=select(table.headers),
        rows=[select(row) for row in table.rows],
        total=select(table.total) if table.total else (),
    )
