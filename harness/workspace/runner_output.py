"""Reading a test runner's output: how many tests ran, which failed, and whether that is the whole story."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from harness.text import without_colours
from harness.workspace.shell import simple_commands

_SETUP_COMMANDS = ("cd", "export", "source", ".")
_LAUNCHER = (
    r"(\w+=\S* )*"  # variables
    r"((uv|poetry|pipenv|pdm|hatch) run |npx )?"
    r"(\S*/)?"  # the program's folder
)
_PYTHON = r"python[\d.]*( -\w+)*?"
_FAIL_FAST_FLAG = re.compile(r"--?(fail-?fast|bail|stop-on-failure)(=.*)?")

_PYTEST_SUMMARY = re.compile(r"(?m)^=* ?((?:\d+ [a-z ]+,? )+)in [\d.]+s")
_PYTEST_STOPPED_EARLY = re.compile(r"(?m)^!+ .*(stopping after|Interrupted|Exit)")
_PYTEST_FAILED_TEST = re.compile(r"(?m)^FAILED ([^\s\[]+(?:\[.*?\](?= - |$))?)")

_UNITTEST_SUMMARY = re.compile(r"(?m)^Ran (\d+) tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$")
_UNITTEST_FAIL_FAST_FLAG = re.compile(r"-[a-z]*f[a-z]*|--fail\w*")
_UNITTEST_FAILED_TEST = re.compile(r"(?m)^=+\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$")
_UNITTEST_FAILED_SETUP = re.compile(r"_FailedTest|^setUp(Class|Module) ")

_CARGO_SUITE_STARTED = re.compile(r"(?m)^running \d+ tests?$")
_CARGO_SUMMARY = re.compile(r"(?m)^test result: \w+\. (\d+) passed; (\d+) failed")
_CARGO_FAILED_TESTS = re.compile(r"(?m)^failures:\n((?: {4}.+\n)+)")

_GO_PACKAGE = re.compile(r"(?m)^(ok  |FAIL)\t\S+")
_GO_TEST = re.compile(r"(?m)^ *--- (PASS|FAIL): (\S+)")
_GO_STOPPED_EARLY = re.compile(r"(?m)^panic: |\[(build|setup) failed\]$|^exit status (?!1$)")

_JEST_SUMMARY = re.compile(r"(?m)^Tests: +(.*\d+ total)$")
_JEST_FAILED_TEST = re.compile(r"(?m)^  ● (?!Console$)(.+)$")
_VITEST_SUMMARY = re.compile(r"(?m)^ +Tests +(\d+ .*) \(\d+\)$")
_VITEST_FAILED_TEST = re.compile(r"(?m)^ FAIL +(.+)$")
_VITEST_STRAY_ERRORS = re.compile(r"(?m)^ +Errors +\d+ error")

_NODE_COUNT = re.compile(r"(?m)^[#\u2139] (pass|fail|cancelled) (\d+)$")
_NODE_FAILED_TEST = re.compile(r"(?m)^✖ (.+?)(?: \([\d.]+ms\))?$")
_TAP_PLAN = re.compile(r"(?m)^1\.\.(\d+)")
_TAP_TEST = re.compile(r"(?mi)^( *)(ok|not ok)\b *\d* *-? *(.*?)(?: *# *(skip|todo)\b.*)?$")

_CTEST_SUMMARY = re.compile(r"(?m)^\d+% tests passed(?:, (\d+) tests? failed)? out of (\d+)$")
_CTEST_LISTED_TEST = re.compile(r"(?m)^\t *\d+ - (.+?) \(([^()]+)\)")


class NamedResults(BaseModel):
    """The names of a suite's failing tests, and the number that passed. Its fields are a stored format."""

    failed: list[str]
    passed: int

    def is_no_worse_than(self, before: "NamedResults") -> bool:
        """Whether no new test fails, and at least as many pass."""
        return set(self.failed) <= set(before.failed) and self.passed >= before.passed


@dataclass(frozen=True, kw_only=True)
class Tally:
    """What one runner's output says."""

    passed: int | None
    """None if the runner does not count them."""
    failures: int
    failed: list[str]
    """The failing tests that it names."""
    stopped_early: bool = False
    """Whether some tests may not have run, as when a test file or a fixture cannot be loaded."""


@dataclass(frozen=True)
class _Runner:
    command: str
    """A pattern for the start of a command that runs it, and nothing else."""
    read: Callable[[str], Tally | None]
    runs_every_test: Callable[[Sequence[str]], bool] = lambda _: True
    """Whether, with these words for a command, it goes on after a failure."""


def read_tallies(output: str) -> list[Tally]:
    """Return a tally for each kind of runner that has reported in `output`, whatever command ran it."""
    output = without_colours(output)
    return [tally for runner in _RUNNERS if (tally := runner.read(output))]


def count_tests_run(tallies: Sequence[Tally]) -> int | None:
    """How many tests passed or failed. None if no runner tells."""
    counts = [tally.passed + tally.failures for tally in tallies if tally.passed is not None]
    return sum(counts) if counts else None


def read_results(command: str, output: str) -> NamedResults | None:
    """Return the test results in a failed command's output, if they are complete.

    They are complete only if `command` is one known runner, which ran every test and named each one that
    failed. In a script or a chain of commands, a failure may keep other tests from running.
    """
    *earlier_commands, words = simple_commands(command)
    if any(earlier and earlier[0] not in _SETUP_COMMANDS for earlier in earlier_commands):
        return None
    line = " ".join(words)
    runner = next((each for each in _RUNNERS if re.match(f"{_LAUNCHER}({each.command})( |$)", line)), None)
    if not runner or not runner.runs_every_test(words) or any(map(_FAIL_FAST_FLAG.fullmatch, words)):
        return None
    tally = runner.read(without_colours(output))
    if not tally or tally.stopped_early or tally.passed is None:
        return None
    if not tally.failed or len(tally.failed) != tally.failures:
        return None
    return NamedResults(failed=sorted(tally.failed), passed=tally.passed)


def _counts_in(summaries: Sequence[str]) -> Counter[str]:
    """Add up summaries such as "2 failed, 5 passed"."""
    counts: Counter[str] = Counter()
    for number, outcome in re.findall(r"(\d+) (\w+)", " ".join(summaries)):
        counts[outcome] += int(number)
    return counts


def _read_pytest(output: str) -> Tally | None:
    summaries = _PYTEST_SUMMARY.findall(output)
    if not summaries:
        return None
    counts = _counts_in(summaries[-1:])  # an earlier one may be the output of a test that runs pytest
    return Tally(
        passed=counts["passed"],
        failures=counts["failed"],
        failed=_PYTEST_FAILED_TEST.findall(output.rpartition("short test summary info")[2]),
        stopped_early=bool(counts["error"] or counts["errors"] or _PYTEST_STOPPED_EARLY.search(output)),
    )


def _read_unittest(output: str) -> Tally | None:
    summaries = _UNITTEST_SUMMARY.findall(output)
    if not summaries:
        return None
    failed = _UNITTEST_FAILED_TEST.findall(output)
    tests_run, outcomes = summaries[-1]
    counts = {outcome: int(number) for outcome, number in re.findall(r"(\w[\w ]*)=(\d+)", outcomes)}
    return Tally(
        passed=int(tests_run) - sum(counts.values()),
        failures=sum(counts.get(outcome, 0) for outcome in ("failures", "errors", "unexpected successes")),
        failed=failed,
        stopped_early=any(map(_UNITTEST_FAILED_SETUP.search, failed)),
    )


def _read_cargo(output: str) -> Tally | None:
    summaries = _CARGO_SUMMARY.findall(output)
    if not summaries:
        return None
    return Tally(
        passed=sum(int(passed) for passed, _ in summaries),
        failures=sum(int(failures) for _, failures in summaries),
        failed=[line.strip() for names in _CARGO_FAILED_TESTS.findall(output) for line in names.splitlines()],
        stopped_early=len(summaries) != len(_CARGO_SUITE_STARTED.findall(output)),
    )


def _read_go(output: str) -> Tally | None:
    if not _GO_PACKAGE.search(output):
        return None
    tests = _GO_TEST.findall(output)
    failed = [name for outcome, name in tests if outcome == "FAIL"]
    is_verbose = "=== RUN " in output  # only then are the passing tests listed
    return Tally(
        passed=len(tests) - len(failed) if is_verbose else None,
        failures=len(failed),
        failed=failed,
        stopped_early=bool(_GO_STOPPED_EARLY.search(output)),
    )


def _read_jest(output: str) -> Tally | None:
    summaries = _JEST_SUMMARY.findall(output)
    if not summaries:
        return None
    counts = _counts_in(summaries)
    failed = list(dict.fromkeys(_JEST_FAILED_TEST.findall(output)))  # a long run lists them twice
    return Tally(
        passed=counts["passed"],
        failures=counts["failed"],
        failed=failed,
        stopped_early="Test suite failed to run" in failed,
    )


def _read_vitest(output: str) -> Tally | None:
    summaries = _VITEST_SUMMARY.findall(output)
    if not summaries:
        return None
    counts = _counts_in(summaries)
    return Tally(
        passed=counts["passed"],
        failures=counts["failed"],
        failed=list(dict.fromkeys(_VITEST_FAILED_TEST.findall(output))),
        stopped_early="Failed Suites" in output or bool(_VITEST_STRAY_ERRORS.search(output)),
    )


def _read_node(output: str) -> Tally | None:
    """Read `node --test`, which prints TAP or a list of its own, and the same counts after either."""
    counts = _counts_in([f"{number} {outcome}" for outcome, number in _NODE_COUNT.findall(output)])
    if not counts.keys() >= {"pass", "fail", "cancelled"}:
        return None
    _, has_list, listed = output.rpartition("failing tests:\n")
    failed = _NODE_FAILED_TEST.findall(listed) if has_list else _failed_in_tap(output)
    return Tally(
        passed=counts["pass"],
        failures=counts["fail"],
        failed=failed,
        # A file that cannot be loaded is reported as one failing test.
        stopped_early=bool(counts["cancelled"]) or any(re.search(r"\.[cm]?[jt]s$", name) for name in failed),
    )


def _read_tap(output: str) -> Tally | None:
    plans = _TAP_PLAN.findall(output)
    if not plans or _read_node(output):
        return None
    tests = [
        (outcome, directive) for indent, outcome, _, directive in _TAP_TEST.findall(output) if not indent
    ]
    return Tally(
        passed=tests.count(("ok", "")),
        failures=tests.count(("not ok", "")),
        failed=_failed_in_tap(output),
        stopped_early=len(tests) != sum(map(int, plans)),
    )


def _failed_in_tap(output: str) -> list[str]:
    tests = _TAP_TEST.findall(output)
    return [name for _, outcome, name, directive in tests if outcome == "not ok" and name and not directive]


def _read_ctest(output: str) -> Tally | None:
    summaries = _CTEST_SUMMARY.findall(output)
    if not summaries:
        return None
    failures = sum(int(failures or 0) for failures, _ in summaries)
    listed = _CTEST_LISTED_TEST.findall(output)
    skipped = sum(reason == "Skipped" for _, reason in listed)  # which it counts as passed
    return Tally(
        passed=sum(int(total) for _, total in summaries) - failures - skipped,
        failures=failures,
        failed=[name for name, reason in listed if reason not in ("Skipped", "Disabled")],
        stopped_early=any(reason == "Not Run" for _, reason in listed),
    )


_RUNNERS = (
    _Runner(rf"pytest|{_PYTHON} -m pytest", _read_pytest),
    _Runner(
        rf"{_PYTHON} -m (unittest|django test)|({_PYTHON} (\S*/)?)?(runtests\.py|manage\.py test)",
        _read_unittest,
        lambda words: not any(map(_UNITTEST_FAIL_FAST_FLAG.fullmatch, words)),
    ),
    _Runner("cargo", _read_cargo, lambda words: "--no-fail-fast" in words),
    _Runner("go test", _read_go),
    _Runner("jest", _read_jest, lambda words: "-b" not in words),
    _Runner("vitest", _read_vitest),
    _Runner(r"node( --\S+)* --test", _read_node),
    _Runner("bats|tape", _read_tap),
    _Runner("ctest", _read_ctest),
)
