"""The top of a report: did it improve, can it be trusted, what did it cost, why did it stop, what next."""

import shlex
from collections.abc import Iterator

from harness.errors import NotSetUpError
from harness.ledger.candidates import CandidateStatus
from harness.ledger.runs import RunRow
from harness.paths import ledger_folder
from harness.reports.page import Facts
from harness.reports.phrases import LOSSES, describe_fates, describe_gain, describe_spend
from harness.reports.report import Report
from harness.reports.result import Result
from harness.reports.tables import percent
from harness.spend.money import dollars
from harness.text import counted

_SHOWN_TASKS = 8
_BROKEN = (
    CandidateStatus.INVALID,
    CandidateStatus.BAD_EDIT,
    CandidateStatus.DROPPED,
    CandidateStatus.SCORER_ERROR,
)
_FOR_A_LOSS = {
    "timeout": "raise timeout_seconds, or choose a faster model",
    "malformed": "raise max_output_tokens, or choose a model that keeps to the schema",
    "error": "put a steadier link first",
    "interrupted": "they were in flight at a crash or a second stop",
}


_SUBJECTS = {
    "research": "Task",
    "delegate": "Route",
    "meter": "Program",
    "pair": "Repository",
    "session": "From",
}


def headline(report: Report) -> Facts:
    return Facts([*_results(report), *_cost_and_end(report), *(("Next", hint) for hint in _hints(report))])


def _results(report: Report) -> Iterator[tuple[str, str]]:
    latest = {run.task: run for run in report.runs if run.kind == "research" or report.summary}
    for task, run in list(latest.items())[-_SHOWN_TASKS:]:
        yield (
            _SUBJECTS[run.kind],
            task,
        )
        if run.kind != "research":
            continue
        result = report.results.get(task)
        better = "lower" if run.settings["direction"] == "minimize" else "higher"
        yield "Score", f"{_describe_score(result)}; {better} is better"
        if result:
            yield from _trust(result)
        if result and report.starts_afresh(task):
            first = report.leaders[task][0].run_id
            yield "Warning", f"the scorer or program changed before run {first}, so scores start there"
        for warning in dict.fromkeys(w for each in report.runs if each.task == task for w in _warnings(each)):
            yield "Warning", warning
    if len(latest) > _SHOWN_TASKS:
        yield "Not shown", f"{counted(len(latest) - _SHOWN_TASKS, 'earlier task')}; see harness report --task"


def _describe_score(result: Result | None) -> str:
    if not result:
        return "not measured"
    gain = describe_gain(result.baseline_score, result.best.score)
    if not (interval := result.gain_interval):
        return gain
    low, high = sorted(100 * end if result.maximize else -100 * end for end in interval)
    return f"{gain}, with a 95% interval of {low:+.3g}% to {high:+.3g}%"


def _trust(result: Result) -> Iterator[tuple[str, str]]:
    baseline = result.baseline
    best = result.best
    if baseline.status == CandidateStatus.BASELINE and baseline.parent_id:
        yield "Began from", f"{baseline.parent_id}, an earlier run's best"
    repeats, error = best.noise
    if error or best.compared_with:
        measured = f"passed {counted(best.seeds, 'fresh seed')}, and its score is the mean of {repeats}"
        measured += f", with a standard error of {error:.2g}"
    else:
        measured = f"is the same on {counted(best.seeds, 'fresh seed')}"
    if result.overruled:
        objection = (
            f"the falsifier objected to {', '.join(result.overruled)}, and was overruled by the reviewer"
        )
        yield "Trust", f"the best {measured}; {objection}"
    elif best.parent_id:
        yield "Trust", f"the best {measured}; it passed the falsifier and the reviewer"
    elif error:
        yield "Trust", f"the best {measured}"
    if best.mean_of:
        yield (
            "Warning",
            f"the evaluator gives no score of its own, so this is the mean of {', '.join(best.mean_of)}",
        )


def _warnings(run: RunRow) -> Iterator[str]:
    if run.settings["sandbox"] == "none":
        yield "candidates ran with no sandbox, so they could reach the scorer"
    if (tool := run.settings["format"]) != "harness":
        yield f"this {tool} evaluator shares a sandbox with the candidate, so its score is less protected"


def _cost_and_end(report: Report) -> Iterator[tuple[str, str]]:
    cap = (
        ""
        if report.cap is None
        else f" of a {dollars(report.cap)} cap"
        if report.summary
        else f" of {dollars(report.cap)} in caps"
    )
    yield "Simulated" if report.rehearsal else "Money", describe_spend(report.spend, report.unmetered, cap)
    if report.fates:
        yield "Candidates", describe_fates(report.fates)
    if revoked := report.fates.get(CandidateStatus.REVOKED):
        yield "Warning", f"{counted(revoked, 'promotion')} later failed a check, and no longer counts"
    if report.total.held and all(run.status != "running" for run in report.runs):
        yield "Warning", "what is held was in flight when its process died, and will be charged as assumed"
    last = report.runs[-1]
    if not report.summary:
        yield "Runs", f"{len(report.runs):,}; the last is {last.id} ({last.status.replace('_', ' ')})"
    if last.stop_reason:
        yield "Stopped" if report.summary else "Last stop", last.stop_reason


def _hints(report: Report) -> Iterator[str]:
    last = report.runs[-1]
    total = report.total
    tried = sum(report.fates.values())
    # From another folder, the next command would look in another ledger.
    ledger = (
        ""
        if ledger_folder(None) == report.reader.folder
        else f" --ledger {shlex.quote(str(report.reader.folder))}"
    )
    if len(report.leaders) == 1 and (best := next(iter(report.leaders.values()))[-1]).parent_id:
        yield f"harness export {best.id} --to DIR{ledger} writes the best"
    if last.kind == "research" and last.status not in ("running", "completed"):
        first = "mend what stopped it, and then " * (last.status == "failed_closed")
        more = " --budget USD" * (last.status == "budget_exhausted")
        yield f"{first}harness resume {last.id}{more}{ledger} carries on"
    if report.rehearsal:
        return
    if report.losses and (worst := report.losses[0]).cost * 10 > total.cost:
        share = percent(worst.cost, total.cost)
        yield f"{share} of the money was lost to {LOSSES[worst.key]}: {_FOR_A_LOSS[worst.key]}"
    if total.assumed and report.can_be_reconciled:
        yield "harness reconcile asks OpenRouter what the assumed calls really cost"
    if tried >= 10 and (broken := sum(report.fates.get(fate, 0) for fate in _BROKEN)) * 2 > tried:
        yield f"{percent(broken, tried)} of candidates did not work: try fuller feedback from the scorer"
    elif tried >= 10 and not report.promotions:
        yield "nothing was promoted: give the engineer an idea with harness steer"
    if absent := {failure.link for failure in report.failures if failure.kind == NotSetUpError.kind}:
        yield f"{counted(len(absent), 'link')} not set up, so not used: see harness doctor"
