"""Each runner's report of one test that passes, one that fails and one that is skipped."""

import pytest

from harness.workspace.runner_output import NamedResults, count_tests_run, read_results, read_tallies

REPORTS = {
    "python tests/runtests.py": "======\nFAIL: bad\n------\n"
    "Ran 3 tests in 0.1s\n\nFAILED (failures=1, skipped=1)\n",
    "go test -v ./...": "=== RUN   good\n--- PASS: good (0.00s)\n--- FAIL: bad (0.00s)\n--- SKIP: s (0.00s)\n"
    "FAIL\nFAIL\texample\t0.002s\n",
    "npx jest": "  ● bad\n\nTests:       1 failed, 1 skipped, 1 passed, 3 total\n",
    "npx vitest run": " FAIL  bad\n      Tests  1 failed | 1 passed | 1 skipped (3)\n",
    "node --test": "ok 1 - good\nnot ok 2 - bad\nok 3 - s # SKIP\n1..3\n# pass 1\n# fail 1\n# cancelled 0\n",
    "bats test": "1..3\nok 1 good\nnot ok 2 bad\nok 3 s # skip\n",
    "cd build && ctest": "67% tests passed, 1 tests failed out of 3\n"
    "\t  3 - s (Skipped)\n\t  2 - bad (Failed)\n",
}


@pytest.mark.parametrize("command", REPORTS)
def test_the_failure_is_named(command):
    assert read_results(command, REPORTS[command]) == NamedResults(failed=["bad"], passed=1)


@pytest.mark.parametrize("command", REPORTS)
def test_skipped_tests_are_not_counted_as_run(command):
    assert count_tests_run(read_tallies(REPORTS[command])) == 2


@pytest.mark.parametrize("command", ["make check", "npx jest --bail", "npx jest && true"])
def test_results_are_not_complete_where_a_failure_may_have_stopped_other_tests(command):
    assert read_results(command, REPORTS["npx jest"]) is None
