"""Finding the case that a program fails, among thousands, in few evaluations."""

import pytest

from harness.research.evaluation.counterexamples import sort_cases
from harness.research.evaluation.measurement import Measurement

CASES = [str(number) for number in range(10_000)]


async def search(fails, control_fails=lambda batch: False, cases=CASES, seconds=1):
    """Return the results, and how many evaluations they took. A program is a test of a batch."""
    runs = []

    def runner(test):
        async def run(batch):
            runs.append(batch)
            return Measurement(outcome="invalid" if test(batch) else "valid", seed=0, seconds=seconds)

        return run

    results = await sort_cases(
        cases, on_candidate=runner(fails), on_controls=[runner(control_fails)], plain_seconds=1
    )
    return results, len(runs)


async def test_cases_that_all_pass_take_one_evaluation():
    results, runs = await search(lambda batch: False)
    assert (results.passed, runs) == (CASES, 1)


@pytest.mark.parametrize("bad", ["0", "6001", "9999"])
async def test_one_fatal_case_in_ten_thousand_is_found_in_18_evaluations_however_slow(bad):
    results, runs = await search(lambda batch: bad in batch, seconds=300)
    assert results.fatal == [bad]
    assert results.passed == CASES[: int(bad)]
    assert runs <= 18


async def test_a_few_improper_cases_do_not_hide_a_fatal_one():
    improper = {"5", "2000", "7000"}
    results, _ = await search((improper | {"9000"}).intersection, improper.intersection)
    assert (results.unusable, results.fatal) == (["5", "2000", "7000"], ["9000"])


async def test_cases_that_nothing_passes_are_given_up_and_kill_nothing():
    results, runs = await search(bool, bool)
    assert (results.fatal, results.passed) == ([], [])
    assert results.unusable + results.unsettled == CASES
    assert runs <= 30
    assert results.report("generated").summary.startswith("4 failed by its parent too, 9,996 left unsettled")


async def test_a_short_list_is_always_sorted_to_the_end():
    results, _ = await search(bool, lambda batch: batch != ["15"], cases=CASES[:16], seconds=300)
    assert (results.unusable, results.fatal) == (CASES[:15], ["15"])


async def test_of_cases_too_slow_for_one_evaluation_the_first_are_run():
    def times_out(batch):
        return len(batch) > 1000

    results, runs = await search(times_out, times_out, seconds=300)
    assert (results.passed, results.unsettled, runs) == (CASES[:625], CASES[625:], 5)


async def test_a_program_that_fails_only_many_cases_together_is_not_searched_for_ever():
    results, runs = await search(lambda batch: len(batch) > 1)
    assert results.passed + results.unsettled == CASES
    assert runs <= 101
