"""The facts at the top of a report: the gain, how far to trust it, the cost, and why the run stopped."""

from collections.abc import Iterator, Sequence

from harness.ledger.candidates import CandidateStatus
from harness.ledger.rebuilds import RebuildTotals
from harness.ledger.runs import RunRow
from harness.reports.layout.hints import next_steps
from harness.reports.page import Fact
from harness.reports.phrases import (
    describe_duration,
    describe_gain,
    describe_moment,
    describe_spend,
    describe_statuses,
    plus_unmetered,
)
from harness.reports.views.report import Report
from harness.reports.views.result import SearchResult
from harness.spend.money import dollars
from harness.text import as_words, counted, format_score, one_line

_MAX_TASKS = 8
_MAX_TEST_NAMES_CHARACTERS = 80
_SUBJECT_LABELS = {
    "research": "Task",
    "delegate": "Route",
    "meter": "Program",
    "pair": "Repository",
    "session": "From",
    "doctor": "Live check of",
}


def headline(report: Report) -> list[Fact]:
    """List the main facts of a report, which must have at least one run."""
    hints = [Fact("Next", hint) for hint in next_steps(report)]
    return [*_subject_facts(report), *_cost_facts(report), *_stop_facts(report), *hints]


def _subject_facts(report: Report) -> Iterator[Fact]:
    """Say what was worked on, with each task's result. Over several runs, only research is listed."""
    runs = report.runs if report.run else [run for run in report.runs if run.kind == "research"]
    latest_by_task = {run.task: run for run in runs}
    for run in list(latest_by_task.values())[-_MAX_TASKS:]:
        yield Fact(_SUBJECT_LABELS[run.kind], run.task)
        if run.kind == "research":
            yield from _task_facts(report, run)
    if len(latest_by_task) > _MAX_TASKS:
        omitted = counted(len(latest_by_task) - _MAX_TASKS, "earlier task")
        yield Fact("Not shown", f"{omitted}; see harness report --task")


def _task_facts(report: Report, latest_run: RunRow) -> Iterator[Fact]:
    task = latest_run.task
    result = report.search.results.get(task)
    better = "lower" if latest_run.reported_settings.direction == "minimize" else "higher"
    yield Fact("Score", f"{_describe_score(result)}; {better} is better")
    if result:
        if result.target is not None:
            yield Fact("Target", _describe_target(result.target, result.target_gap))
        yield from _trust_facts(result)
        if rebuilds := report.search.rebuilds(task):
            yield Fact("Rebuilds", _describe_rebuilds(rebuilds, report.spend.has_unmetered_judges))
        if report.search.omits_earlier_runs(task):
            first_run_id = report.search.leaders[task][0].run_id
            warning = f"the scorer or program changed before run {first_run_id}, so scores start there"
            yield Fact("Warning", warning)
    # A pair run's repository may be the same folder, and such a run has no scorer.
    task_runs = [run for run in report.runs if run.kind == "research" and run.task == task]
    for warning in _isolation_warnings(task_runs):
        yield Fact("Warning", warning)


def _describe_score(result: SearchResult | None) -> str:
    if not result:
        return "not measured"
    gain = describe_gain(result.baseline_score, result.best.score, result.best.statistics.error)
    interval = result.gain_interval
    if not interval:
        return gain
    # The interval is of the gain, but the text gives the change of score, which is negative when minimizing.
    to_percent = 100 if result.maximize else -100
    low, high = sorted(to_percent * end for end in interval)
    return f"{gain}, with a 95% interval of {low:+.3g}% to {high:+.3g}%"


def _describe_target(target: float, gap: float | None) -> str:
    if not gap:
        return f"{format_score(target)}, which the best meets"
    share = f" ({100 * gap / abs(target):.3g}%)" if target else ""
    return f"{format_score(target)}; the best is {gap:.6g} short of it{share}"


def _describe_rebuilds(totals: RebuildTotals, has_unmetered_judges: bool) -> str:
    builds = f"{counted(totals.builds, 'build')} on idle cores, taking {describe_duration(totals.seconds)},"
    if not totals.candidates:
        return f"{builds} gave nothing to judge"
    return (
        f"{builds} gave {counted(totals.promoted, 'promotion')} and {totals.gain:.6g} of the gain, "
        f"for {plus_unmetered(dollars(totals.cost), has_unmetered_judges)} in checks"
    )


def _trust_facts(result: SearchResult) -> Iterator[Fact]:
    """Say where the search began, and which checks its best candidate has passed."""
    baseline = result.baseline
    best = result.best
    if baseline.status == CandidateStatus.BASELINE and baseline.parent_id:
        yield Fact("Began from", f"{baseline.parent_id}, an earlier run's best")

    measured = _describe_measuring(result)
    if result.overruled:
        objected_to = ", ".join(result.overruled)
        objection = f"the falsifier objected to {objected_to}, and was overruled by the reviewer"
        yield Fact("Trust", f"{measured}; {objection}")
    elif best.parent_id:
        yield Fact("Trust", f"{measured}; it passed the falsifier and the reviewer")
    elif best.statistics.error:
        yield Fact("Trust", measured)

    if result.failing_tests:
        tests = counted(len(result.failing_tests), "test")
        names = one_line(", ".join(result.failing_tests), _MAX_TEST_NAMES_CHARACTERS)
        yield Fact("Warning", f"{tests} failed before any change, and so checked nothing: {names}")
    if result.self_reported:
        yield Fact("Note", "the program gave its own score, from a process that the candidate ran in")
    if best.mean_of:
        metrics = ", ".join(best.mean_of)
        yield Fact("Warning", f"the evaluator gives no score of its own, so this is the mean of {metrics}")


def _describe_measuring(result: SearchResult) -> str:
    best = result.best
    statistics = best.statistics
    seeds = counted(best.seeds, "fresh seed")
    if not (statistics.error or best.compared_with):
        return f"the best is the same on {seeds}"
    return (
        f"the best passed {seeds}, and its score is the mean of {statistics.repeats}, "
        f"with a standard error of {statistics.error:.2g}"
    )


def _isolation_warnings(runs: Sequence[RunRow]) -> list[str]:
    """List, once each, the ways in which these runs' candidates could have reached the scorer."""
    warnings = []
    for run in runs:
        settings = run.reported_settings
        if settings.sandbox == "none":
            warnings.append("candidates ran with no sandbox, so they could reach the scorer")
        if settings.format != "harness":
            warnings.append(
                f"this {settings.format} evaluator shares a sandbox with the candidate, "
                "so its score is less protected"
            )
    return list(dict.fromkeys(warnings))


def money_fact(report: Report) -> Fact:
    spend = report.spend
    money = describe_spend(spend.total, of_cap=_of_cap(report), unmetered_calls=spend.unmetered_calls)
    return Fact("Simulated" if report.rehearsal else "Money", money)


def _cost_facts(report: Report) -> Iterator[Fact]:
    """Say what was spent, and how many candidates that bought."""
    yield money_fact(report)

    statuses = report.search.statuses
    if statuses:
        yield Fact("Candidates", describe_statuses(statuses))
    if revoked := statuses.get(CandidateStatus.REVOKED):
        yield Fact("Warning", f"{counted(revoked, 'promotion')} later failed a check, and no longer counts")
    if report.spend.total.held and all(run.status != "running" for run in report.runs):
        warning = "what is held was in flight when its process died, and will be charged as assumed"
        yield Fact("Warning", warning)


def _of_cap(report: Report) -> str:
    if report.cap_limit is None:
        return ""
    limit = dollars(report.cap_limit)
    return f" of a {limit} cap" if report.run else f" of {limit} in caps"


def _stop_facts(report: Report) -> Iterator[Fact]:
    last_run = report.runs[-1]
    if not report.run:
        yield Fact("Runs", f"{len(report.runs):,}; the last is {last_run.id} ({as_words(last_run.status)})")
    else:
        worked = f"{'has ' if last_run.status == 'running' else ''}worked for"
        duration = describe_duration(last_run.seconds_worked)
        yield Fact("Time", f"began {describe_moment(last_run.started_at)}, and {worked} {duration}")
    if last_run.stop_reason:
        yield Fact("Stopped" if report.run else "Last stop", last_run.stop_reason)
