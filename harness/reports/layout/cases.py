"""The blocks that show the test cases that were run on a candidate."""

from collections.abc import Sequence

from harness.reports.page import Block, Fact, Facts, Listing, Table
from harness.reports.views.cases import CaseSet
from harness.text import one_line

_MAX_CASE_CHARACTERS = 200
_MAX_FAULT_CHARACTERS = 600


def case_blocks(sets: Sequence[CaseSet], *, with_cases: bool) -> list[Block]:
    """Sum up each set of cases. `with_cases` adds the cases that are listed, and the generator."""
    if not sets:
        return []
    blocks: list[Block] = [Facts([Fact(f"{each.source.title()} cases", _describe(each)) for each in sets])]
    if with_cases:
        rows = [
            [each.source, row.outcome, one_line(row.text, _MAX_CASE_CHARACTERS)]
            for each in sets
            for row in each.listed
        ]
        count = sum(each.count for each in sets)
        title = "Cases" if len(rows) == count else f"Cases, {len(rows)} of {count:,}"
        blocks.append(Table(title, ["Source", "Outcome", "Case"], rows))
        blocks += [
            Listing(f"The generator, run with seed {each.seed}", each.generator)
            for each in sets
            if each.generator
        ]
    return blocks


def _describe(cases: CaseSet) -> str:
    if cases.fault:
        return f"{cases.summary}. The generator {one_line(cases.fault, _MAX_FAULT_CHARACTERS)}"
    return cases.summary
