"""Reading a test runner's output, to tell a failure that was already there from a new one."""

import re
import shlex
from collections.abc import Callable

from pydantic import BaseModel

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PREPARATIONS = ("cd", "export", "source", ".")
_RUNNER = re.compile(
    r"(\w+=\S* )*((uv|poetry|pipenv|pdm|hatch) run )?(\S*/)?"
    r"((?P<name>pytest|cargo)|python[\d.]*( -\w+)*? -m (?P<module>pytest|unittest))( |$)"
)


class NamedResults(BaseModel):
    """What a suite that ran to its end says of its tests."""

    failed: list[str]
    passed: int

    def is_no_worse_than(self, before: "NamedResults") -> bool:
        return set(self.failed) <= set(before.failed) and self.passed >= before.passed


def read_results(command: str, output: str) -> NamedResults | None:
    """None unless `command` is one known runner, which ran every test and named each one that failed.

    In a script or a chain of commands, a failure may keep other tests from running. So may a test file
    or a fixture that cannot be loaded.
    """
    *earlier, last = _simple_commands(command)
    runner = _RUNNER.match(" ".join(last))
    if not runner or any(words and words[0] not in _PREPARATIONS for words in earlier):
        return None
    return _READERS[runner["name"] or runner["module"]](last, _COLOUR.sub("", output))


def _simple_commands(command: str) -> list[list[str]]:
    lexer = shlex.shlex(command.strip().replace("\n", " ; "), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in (";", "&&", "||", "|"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:  # an open quote
        return [[]]
    return commands


def _read_pytest(_: list[str], output: str) -> NamedResults | None:
    summaries = re.findall(r"(?m)^=* ?((?:\d+ [a-z ]+,? )+)in [\d.]+s", output)
    if not summaries or re.search(r"(?m)^!+ .*(stopping after|Interrupted|Exit)", output):
        return None
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (\w+)", summaries[-1])}
    if counts.keys() & {"error", "errors"}:
        return None
    listed = output.rpartition("short test summary info")[2]
    failed = re.findall(r"(?m)^FAILED ([^\s\[]+(?:\[.*?\](?= - |$))?)", listed)
    return _if_all_named(failed, counts.get("failed", 0), counts.get("passed", 0))


def _read_unittest(words: list[str], output: str) -> NamedResults | None:
    summaries = re.findall(r"(?m)^Ran (\d+) tests? in .*\n\nFAILED \((.*)\)$", output)
    if not summaries or any(re.fullmatch(r"-[a-z]*f[a-z]*|--fail\w*", word) for word in words):
        return None
    ran, tally = summaries[-1]
    counts = {word: int(number) for word, number in re.findall(r"(\w[\w ]*)=(\d+)", tally)}
    failed = re.findall(r"(?m)^=+\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$", output)
    if any(re.search(r"_FailedTest|^setUp(Class|Module) ", name) for name in failed):
        return None
    total = sum(counts.get(word, 0) for word in ("failures", "errors", "unexpected successes"))
    return _if_all_named(failed, total, int(ran) - sum(counts.values()))


def _read_cargo(words: list[str], output: str) -> NamedResults | None:
    summaries = re.findall(r"(?m)^test result: \w+\. (\d+) passed; (\d+) failed", output)
    started = re.findall(r"(?m)^running \d+ tests?$", output)
    if "--no-fail-fast" not in words or len(summaries) != len(started):
        return None
    failed = [
        name.strip()
        for names in re.findall(r"(?m)^failures:\n((?: {4}.+\n)+)", output)
        for name in names.splitlines()
    ]
    return _if_all_named(failed, sum(int(n) for _, n in summaries), sum(int(n) for n, _ in summaries))


def _if_all_named(failed: list[str], total: int, passed: int) -> NamedResults | None:
    return NamedResults(failed=sorted(failed), passed=passed) if failed and len(failed) == total else None


_READERS: dict[str, Callable[[list[str], str], NamedResults | None]] = {
    "pytest": _read_pytest,
    "unittest": _read_unittest,
    "cargo": _read_cargo,
}
