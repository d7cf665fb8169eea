"""Small mechanical changes to any program. None knows what the program is for."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from harness.research.task.evolve_blocks import open_lines

_CUT = 4


@dataclass(frozen=True)
class Mutation:
    idea: str
    line: int
    """Counted from 0."""
    replacement: str


def mutations(path: str, text: str) -> list[Mutation]:
    """The kinds are interleaved, so that even a short search tries some of each."""
    lines = text.split("\n")
    tree = _parse(path, text)
    loops = [
        node for node in ast.walk(tree) if isinstance(node, ast.For) and "range(" in ast.unparse(node.iter)
    ]
    at_the_ends = chain(_skips(loops, lines, "min"), _cuts(loops, lines), _skips(loops, lines, "max"))
    kinds = [at_the_ends] * 4 + [_tunings(tree, lines), _deletions(tree, lines)]
    free = open_lines(text)
    return [
        mutation for group in zip_longest(*kinds) for mutation in group if mutation and free[mutation.line]
    ]


def _parse(path: str, text: str) -> ast.Module:
    try:
        return ast.parse(text if path.endswith(".py") else "")
    except (SyntaxError, RecursionError):
        return ast.parse("")


def _is_one_action(node: ast.AST) -> bool:
    acts = isinstance(node, ast.AugAssign) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    )
    return acts and isinstance(node, ast.stmt) and node.lineno == node.end_lineno


def _parts(line: str) -> tuple[str, str]:
    return line[: len(line) - len(line.lstrip())], line.strip()


def _skips(loops: list[ast.For], lines: list[str], end: str) -> Iterator[Mutation]:
    for loop in loops:
        counter = ast.unparse(loop.target)
        for node in filter(_is_one_action, loop.body):
            indent, code = _parts(lines[node.lineno - 1])
            guarded = f"{indent}if {counter} != {end}({ast.unparse(loop.iter)}):\n{indent}    {code}"
            idea = f"skip `{code}` for the {'lowest' if end == 'min' else 'highest'} {counter}"
            yield Mutation(idea, node.lineno - 1, guarded)


def _cuts(loops: list[ast.For], lines: list[str]) -> Iterator[Mutation]:
    for which, kept in (("first", f"{_CUT}:"), ("last", f":-{_CUT}")):
        for loop in loops:
            indent, code = _parts(lines[loop.lineno - 1])
            header = f"{indent}for {ast.unparse(loop.target)} in list({ast.unparse(loop.iter)})[{kept}]:"
            yield Mutation(f"drop the {which} {_CUT} passes of `{code}`", loop.lineno - 1, header)


def _deletions(tree: ast.Module, lines: list[str]) -> Iterator[Mutation]:
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and _is_one_action(node):
            indent, code = _parts(lines[node.lineno - 1])
            yield Mutation(f"remove `{code}`", node.lineno - 1, f"{indent}pass")


def _tunings(tree: ast.Module, lines: list[str]) -> Iterator[Mutation]:
    """In Python, only lines that hold a number as code. In other languages, any line."""
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    numeric = {node.lineno - 1 for node in constants if isinstance(node.value, int | float)}
    for number in sorted(numeric) if tree.body else range(len(lines)):
        line = lines[number]
        for found in re.finditer(r"(?<![\w.])\d{1,18}(\.\d+)?(?![\w.])", line):
            old = float(found[0]) if found[1] else int(found[0])
            nearby = (
                (old * 0.9, old * 1.1, old / 2, old * 2)
                if found[1]
                else (old - 1, old + 1, old // 2, old * 2)
            )
            for new in dict.fromkeys(round(value, 9) for value in nearby if value != old):
                changed = f"{line[: found.start()]}{new}{line[found.end() :]}"
                yield Mutation(f"change {found[0]} to {new} in `{line.strip()}`", number, changed)
