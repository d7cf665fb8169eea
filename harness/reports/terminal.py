"""A page, for a terminal or a text file."""

from collections.abc import Iterator, Sequence
from typing import IO

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from harness.reports.page import Block, Facts, Listing, Note, Section, Table, Verdicts, verdict_table
from harness.text import printable

_WIDTH_OF_A_FILE = 120
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_page(page: Section, file: IO[str]) -> None:
    console = Console(
        file=file,
        width=None if file.isatty() else _WIDTH_OF_A_FILE,
        markup=False,
        emoji=False,
        highlight=False,
    )
    first, *rest = page.blocks
    banner = [first] if isinstance(first, Note) and first.warns else []
    with console.capture() as drawn:
        for part in (
            *_draw_all(banner),
            Text(printable(page.title), "bold"),
            *_draw_all(rest if banner else page.blocks),
        ):
            console.print(part, soft_wrap=isinstance(part, Text))
    file.writelines(f"{line.rstrip()}\n" for line in drawn.get().lstrip("\n").splitlines())


def _draw_all(blocks: Sequence[Block]) -> Iterator[RenderableType]:
    for block in blocks:
        match block:
            case Facts(rows):
                grid = Grid.grid(padding=(0, 2))
                grid.add_column(style="bold", no_wrap=True)
                grid.add_column(overflow="fold")
                for row in rows:
                    grid.add_row(*map(printable, row))
                yield grid
            case Note(text, warns):
                yield Text(f"\n{printable(text)}", "bold yellow" if warns else "")
            case Table(rows=[_, *_]):
                yield from (_heading(block.title), _grid(block))
            case Verdicts([_, *_]):
                yield from ("", _grid(verdict_table(block)))
            case Listing(title, text, is_diff) if text:
                yield _heading(title)
                for line in printable(text.replace("\r\n", "\n").expandtabs(4)).splitlines():
                    yield Text(line, _DIFF_STYLES.get(line[:1], "") if is_diff else "")
            case Section(title, inside):
                yield from (_heading(title), *_draw_all(inside))


def _heading(title: str) -> Text:
    return Text(f"\n{printable(title)}", "bold")


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, header in enumerate(table.headers):
        number = header in table.numbers
        # A figure is never cut short: its header and the words beside it give way.
        least = (
            max(len(row[place]) for row in (*table.rows, table.total) if row)
            if number or not header
            else None
        )
        grid.add_column(
            printable(header), justify="right" if number else "left", overflow="fold", min_width=least
        )
    for row in table.rows:
        grid.add_row(*map(printable, row))
    if table.total:
        grid.add_row(*table.total, style="bold")
    return grid
