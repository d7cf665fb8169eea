"""The checks, for people to read."""

from collections.abc import Sequence
from itertools import groupby
from typing import IO

from harness.doctor.checks import Check
from harness.text import counted, one_line


def print_checks(checks: Sequence[Check], file: IO[str]) -> None:
    for section, group in groupby(checks, lambda check: check.section):
        rows = list(group)
        width = max(len(check.name) for check in rows)
        print(section.capitalize() + ("" if section in ("machine", "task") else "s"), file=file)
        for check in rows:
            fix = f". Fix: {one_line(check.fix, 600)}" if check.fix else ""
            print(
                f"  {check.status:<8}{one_line(check.name):<{width}}  {one_line(check.detail, 600)}{fix}",
                file=file,
            )
    problems = sum(check.status == "problem" for check in checks)
    print(f"\n{counted(problems, 'problem')}. What is absent is optional. Nothing was spent.", file=file)
