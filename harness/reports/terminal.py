"""A page, for a terminal or a text file."""

from collections.abc import Iterator, Sequence
from typing import IO

from rich import box
from rich.console import Console, JustifyMethod, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from harness.reports.page import Block, Facts, Id, Listing, Note, Section, Table, Verdicts, verdict_table
from harness.text import printable

_WIDTH_OF_A_FILE = 120
_LEAST_FOR_WORDS = 14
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
            *_draw_all(banner, console.width),
            Text(printable(page.title), "bold"),
            *_draw_all(rest if banner else page.blocks, console.width),
        ):
            console.print(part, soft_wrap=isinstance(part, Text))
    file.writelines(f"{line.rstrip()}\n" for line in drawn.get().lstrip("\n").splitlines())


def _draw_all(blocks: Sequence[Block], width: int) -> Iterator[RenderableType]:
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
                yield _heading(block.title)
                yield from map(_grid, _to_fit(block, width))
            case Verdicts([_, *_]):
                yield from ("", _grid(verdict_table(block)))
            case Listing(title, text, is_diff) if text:
                yield _heading(title)
                for line in printable(text.replace("\r\n", "\n").expandtabs(4)).splitlines():
                    yield Text(line, _DIFF_STYLES.get(line[:1], "") if is_diff else "")
            case Section(title, inside):
                yield from (_heading(title), *_draw_all(inside, width))


def _heading(title: str) -> Text:
    return Text(f"\n{printable(title)}", "bold")


def _least_widths(table: Table) -> list[int]:
    """Figures and ids are never cut or broken. Other words may wrap."""
    widths = []
    for place, header in enumerate(table.headers):
        cells = [header, *(row[place] for row in (*table.rows, table.total) if row)]
        whole = header in table.numbers or isinstance(cells[1], Id)
        widths.append(min(max(map(len, cells)), _WIDTH_OF_A_FILE if whole else _LEAST_FOR_WORDS))
    return widths


def _to_fit(table: Table, width: int) -> Iterator[Table]:
    """One that is too wide goes on below, with its first column again."""
    widths = [least + 2 for least in _least_widths(table)]
    parts = [[0]]
    for place in range(1, len(widths)):
        if len(parts[-1]) > 1 and sum(widths[column] for column in (*parts[-1], place)) - 2 > width:
            parts.append([0])
        parts[-1].append(place)
    for part in parts:
        headers, total, *rows = (
            [row[c] for c in part if row] for row in (table.headers, table.total, *table.rows)
        )
        yield Table(table.title, headers, rows, table.numbers, total)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, (header, least) in enumerate(zip(table.headers, _least_widths(table), strict=True)):
        fits = all(len(row[place]) <= least for row in table.rows)
        justify: JustifyMethod = "right" if header in table.numbers else "left"
        grid.add_column(
            printable(header), justify=justify, overflow="fold", no_wrap=fits and len(header) <= least
        )
    for row in table.rows:
        grid.add_row(*map(printable, row))
    if table.total:
        grid.add_row(*table.total, style="bold")
    return grid
