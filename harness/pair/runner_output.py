"""Reading a test runner's output, to tell a failure that was already there from a new one.

pytest, unittest and cargo are understood. Each reader returns None if it cannot be sure that every test ran.
"""

import re
import shlex
from collections.abc import Sequence

from pydantic import BaseModel

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_COMMAND_SEPARATORS = (";", "&&", "||", "|")
_SETUP_COMMANDS = ("cd", "export", "source", ".")
_RUNNER_COMMAND = re.compile(
    r"(\w+=\S* )*"  # variables
    r"((uv|poetry|pipenv|pdm|hatch) run )?"
    r"(\S*/)?"  # the program's folder
    r"((?P<program>pytest|cargo)|python[\d.]*( -\w+)*? -m (?P<module>pytest|unittest))"
    r"( |$)"
)

_PYTEST_SUMMARY = re.compile(r"(?m)^=* ?((?:\d+ [a-z ]+,? )+)in [\d.]+s")
_PYTEST_STOPPED_EARLY = re.compile(r"(?m)^!+ .*(stopping after|Interrupted|Exit)")
_PYTEST_FAILED_TEST = re.compile(r"(?m)^FAILED ([^\s\[]+(?:\[.*?\](?= - |$))?)")

_UNITTEST_SUMMARY = re.compile(r"(?m)^Ran (\d+) tests? in .*\n\nFAILED \((.*)\)$")
_UNITTEST_FAIL_FAST_FLAG = re.compile(r"-[a-z]*f[a-z]*|--fail\w*")
_UNITTEST_FAILED_TEST = re.compile(r"(?m)^=+\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$")
_UNITTEST_FAILED_SETUP = re.compile(r"_FailedTest|^setUp(Class|Module) ")

_CARGO_SUITE_STARTED = re.compile(r"(?m)^running \d+ tests?$")
_CARGO_SUMMARY = re.compile(r"(?m)^test result: \w+\. (\d+) passed; (\d+) failed")
_CARGO_FAILED_TESTS = re.compile(r"(?m)^failures:\n((?: {4}.+\n)+)")


class NamedResults(BaseModel):
    """The names of a suite's failing tests, and the number that passed. Its fields are a stored format."""

    failed: list[str]
    passed: int

    def is_no_worse_than(self, before: "NamedResults") -> bool:
        """Whether no new test fails, and at least as many pass."""
        return set(self.failed) <= set(before.failed) and self.passed >= before.passed


def read_results(command: str, output: str) -> NamedResults | None:
    """Return the test results in a failed command's output, if they are complete.

    They are complete only if `command` is one known runner, which ran every test and named each one that
    failed. In a script or a chain of commands, a failure may keep other tests from running. So may a test
    file or a fixture that cannot be loaded.
    """
    *earlier_commands, words = _split_commands(command)
    if any(earlier and earlier[0] not in _SETUP_COMMANDS for earlier in earlier_commands):
        return None
    runner = _RUNNER_COMMAND.match(" ".join(words))
    if not runner:
        return None
    output = _COLOUR_CODE.sub("", output)
    match runner["program"] or runner["module"]:
        case "pytest":
            return _read_pytest(output)
        case "unittest":
            return _read_unittest(output, words)
        case _:
            return _read_cargo(output, words)


def _split_commands(command: str) -> list[list[str]]:
    """Split a shell command line into its simple commands, each a list of words."""
    lexer = shlex.shlex(command.strip().replace("\n", " ; "), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in _COMMAND_SEPARATORS:
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:  # an open quote
        return [[]]
    return commands


def _read_pytest(output: str) -> NamedResults | None:
    summaries = _PYTEST_SUMMARY.findall(output)
    if not summaries or _PYTEST_STOPPED_EARLY.search(output):
        return None
    counts = {outcome: int(number) for number, outcome in re.findall(r"(\d+) (\w+)", summaries[-1])}
    if "error" in counts or "errors" in counts:
        return None
    short_summary = output.rpartition("short test summary info")[2]
    failed = _PYTEST_FAILED_TEST.findall(short_summary)
    return _results_if_all_named(failed, failures=counts.get("failed", 0), passed=counts.get("passed", 0))


def _read_unittest(output: str, words: Sequence[str]) -> NamedResults | None:
    summaries = _UNITTEST_SUMMARY.findall(output)
    if not summaries or any(_UNITTEST_FAIL_FAST_FLAG.fullmatch(word) for word in words):
        return None
    failed = _UNITTEST_FAILED_TEST.findall(output)
    if any(_UNITTEST_FAILED_SETUP.search(name) for name in failed):
        return None
    tests_run, outcomes = summaries[-1]
    counts = {outcome: int(number) for outcome, number in re.findall(r"(\w[\w ]*)=(\d+)", outcomes)}
    failures = sum(counts.get(outcome, 0) for outcome in ("failures", "errors", "unexpected successes"))
    return _results_if_all_named(failed, failures=failures, passed=int(tests_run) - sum(counts.values()))


def _read_cargo(output: str, words: Sequence[str]) -> NamedResults | None:
    summaries = _CARGO_SUMMARY.findall(output)
    every_suite_ended = len(summaries) == len(_CARGO_SUITE_STARTED.findall(output))
    if "--no-fail-fast" not in words or not every_suite_ended:
        return None
    failed = [line.strip() for names in _CARGO_FAILED_TESTS.findall(output) for line in names.splitlines()]
    return _results_if_all_named(
        failed,
        failures=sum(int(failures) for _, failures in summaries),
        passed=sum(int(passed) for passed, _ in summaries),
    )


def _results_if_all_named(failed: list[str], *, failures: int, passed: int) -> NamedResults | None:
    """Return the results, if `failed` has a name for each of the failures that the runner counted."""
    if not failed or len(failed) != failures:
        return None
    return NamedResults(failed=sorted(failed), passed=passed)
