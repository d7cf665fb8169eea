"""Small mechanical changes to any program. None of them knows what the program is for."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal

from harness.research.task.evolve_blocks import editable_lines

_DROPPED_PASSES = 4
# How many changes to loops are tried for each changed number and each removed statement.
_LOOP_CHANGES_PER_ROUND = 4
_DECIMAL_PLACES = 9
_NUMBER = re.compile(r"(?<![\w.])\d{1,18}(\.\d+)?(?![\w.])")


@dataclass(frozen=True, kw_only=True)
class Mutation:
    """The replacement of one line of a file."""

    idea: str
    """The change in words."""
    line: int
    """Counted from 0."""
    replacement: str
    changes_a_decimal: bool = False


def mutations(path: str, text: str) -> list[Mutation]:
    """List the mutations of one file. Kinds are interleaved, so that a short search tries some of each."""
    lines = text.split("\n")
    tree = _parse_python(path, text)
    loops = [
        node for node in ast.walk(tree) if isinstance(node, ast.For) and "range(" in ast.unparse(node.iter)
    ]
    loop_changes = chain(
        _skip_one_pass(loops, lines, end="min"),
        _drop_passes(loops, lines),
        _skip_one_pass(loops, lines, end="max"),
    )
    # Each round takes one mutation from each source, so a source that is listed again gives more.
    sources: list[Iterator[Mutation]] = [loop_changes for _ in range(_LOOP_CHANGES_PER_ROUND)]
    sources.append(_change_numbers(tree, lines))
    sources.append(_remove_statements(tree, lines))
    interleaved = chain.from_iterable(zip_longest(*sources))
    is_editable = editable_lines(text)
    return [mutation for mutation in interleaved if mutation and is_editable[mutation.line]]


def _parse_python(path: str, text: str) -> ast.Module:
    """The file's syntax tree, which is empty if the file is not valid Python."""
    try:
        return ast.parse(text if path.endswith(".py") else "")
    except (SyntaxError, RecursionError):
        return ast.parse("")


def _is_one_line_action(node: ast.stmt) -> bool:
    """Whether a statement is a call or an update such as `x += 1`, on a single line."""
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return (is_call or isinstance(node, ast.AugAssign)) and node.lineno == node.end_lineno


def _split_indent(line: str) -> tuple[str, str]:
    """A line's indent, and its code."""
    indent_width = len(line) - len(line.lstrip())
    return line[:indent_width], line.strip()


def _skip_one_pass(loops: list[ast.For], lines: list[str], end: Literal["min", "max"]) -> Iterator[Mutation]:
    """Skip one statement of a loop for the counter's lowest or highest value."""
    extreme = "lowest" if end == "min" else "highest"
    for loop in loops:
        counter = ast.unparse(loop.target)
        condition = f"{counter} != {end}({ast.unparse(loop.iter)})"
        for statement in filter(_is_one_line_action, loop.body):
            index = statement.lineno - 1
            indent, code = _split_indent(lines[index])
            yield Mutation(
                idea=f"skip `{code}` for the {extreme} {counter}",
                line=index,
                replacement=f"{indent}if {condition}:\n{indent}    {code}",
            )


def _drop_passes(loops: list[ast.For], lines: list[str]) -> Iterator[Mutation]:
    """Drop the first or the last few passes of a loop."""
    kept_slices = {"first": f"{_DROPPED_PASSES}:", "last": f":-{_DROPPED_PASSES}"}
    for end, kept_slice in kept_slices.items():
        for loop in loops:
            index = loop.lineno - 1
            indent, code = _split_indent(lines[index])
            kept_values = f"list({ast.unparse(loop.iter)})[{kept_slice}]"
            yield Mutation(
                idea=f"drop the {end} {_DROPPED_PASSES} passes of `{code}`",
                line=index,
                replacement=f"{indent}for {ast.unparse(loop.target)} in {kept_values}:",
            )


def _remove_statements(tree: ast.Module, lines: list[str]) -> Iterator[Mutation]:
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and _is_one_line_action(node):
            index = node.lineno - 1
            indent, code = _split_indent(lines[index])
            yield Mutation(idea=f"remove `{code}`", line=index, replacement=f"{indent}pass")


def _change_numbers(tree: ast.Module, lines: list[str]) -> Iterator[Mutation]:
    for index in _lines_with_numbers(tree, lines):
        line = lines[index]
        for number in _NUMBER.finditer(line):
            for value in _nearby_values(number[0]):
                yield Mutation(
                    idea=f"change {number[0]} to {value} in `{line.strip()}`",
                    line=index,
                    replacement=f"{line[: number.start()]}{value}{line[number.end() :]}",
                    changes_a_decimal=isinstance(value, float),
                )


def _lines_with_numbers(tree: ast.Module, lines: list[str]) -> list[int]:
    """The lines to look for numbers in. In Python, those with a number as code; in other languages, all."""
    if not tree.body:
        return list(range(len(lines)))
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return sorted({node.lineno - 1 for node in constants if isinstance(node.value, int | float)})


def _nearby_values(literal: str) -> list[float]:
    """A little less, a little more, half and double. An integer stays an integer."""
    old: float
    if "." in literal:
        old = float(literal)
        nearby = [old * 0.9, old * 1.1, old / 2, old * 2]
    else:
        old = int(literal)
        nearby = [old - 1, old + 1, old // 2, old * 2]
    rounded = (round(value, _DECIMAL_PLACES) for value in nearby if value != old)
    return list(dict.fromkeys(rounded))
