"""The hints at the top of a report on what the user could do next."""

from collections.abc import Iterator
from pathlib import Path

from harness.errors import FailureKind
from harness.ledger.candidates import CandidateStatus
from harness.paths import is_installed, ledger_option
from harness.reports.phrases import LOSS_NAMES, percent
from harness.reports.views.report import Report
from harness.reports.views.search import SearchView
from harness.text import counted, one_line
from harness.workspace.git import is_in_repository

_NOTABLE_LOSS_PERCENT = 10
_NOTABLE_BROKEN_PERCENT = 50
_MIN_CANDIDATES_FOR_ADVICE = 10
_BROKEN_STATUSES = (
    CandidateStatus.INVALID,
    CandidateStatus.BAD_EDIT,
    CandidateStatus.DROPPED,
    CandidateStatus.SCORER_ERROR,
)
_ADVICE_BY_LOSS = {
    "timeout": "raise timeout_seconds, or choose a faster model",
    "malformed": "choose a model that keeps to the schema",
    "refused": "reword the goal, or add a link from another vendor",
    "error": "put a steadier link first",
    "interrupted": "they were in flight at a crash or a second stop",
}


def next_steps(report: Report) -> Iterator[str]:
    """Yield the commands that carry on from a report, and then advice if its runs were real."""
    yield from _commands(report)
    if report.rehearsal:
        return
    yield from _money_advice(report)
    yield from _search_advice(report.search, is_running=report.runs[-1].status == "running")
    unused_links = {failure.link for failure in report.failures if failure.kind == FailureKind.NOT_SET_UP}
    if unused_links:
        yield f"{counted(len(unused_links), 'link')} not set up, so not used: see harness doctor"


def _commands(report: Report) -> Iterator[str]:
    option = ledger_option(report.reader.folder)
    leaders = report.search.sole_task_leaders
    if leaders and leaders[-1].parent_id:
        best = leaders[-1]
        yield f"harness export {best.id} --to DIR{option} writes the best"
        task = Path(next(iter(report.search.leaders)))
        if is_in_repository(task) and not is_installed(task):
            yield f"harness export {best.id} --branch NAME{option} commits it; or use --patch FILE"
            yield f"harness apply {best.run_id}{option} puts it into your files; --undo reverts"

    last_run = report.runs[-1]
    if last_run.kind == "research" and last_run.status not in ("running", "completed"):
        preface = "mend what stopped it, and then " if last_run.status == "failed_closed" else ""
        budget_option = " --budget USD" if last_run.status == "budget_exhausted" else ""
        yield f"{preface}harness resume {last_run.id}{budget_option}{option} carries on"


def _money_advice(report: Report) -> Iterator[str]:
    total = report.spend.total
    if report.spend.losses:
        worst = report.spend.losses[0]
        if 100 * worst.cost > _NOTABLE_LOSS_PERCENT * total.cost:
            share = percent(worst.cost, total.cost)
            yield f"{share} of the money was lost to {LOSS_NAMES[worst.key]}: {_advice_on(worst.key, report)}"
    if total.assumed and report.can_be_reconciled:
        yield "harness reconcile asks OpenRouter what the assumed calls really cost"


def _advice_on(loss: str, report: Report) -> str:
    """Say what to do about a loss. A reply can be malformed in many ways, so the true cause is quoted."""
    malformed = [failure for failure in report.failures if failure.kind == FailureKind.MALFORMED]
    if loss == "malformed" and malformed:
        commonest = malformed[0]
        return f"the latest from the {commonest.role}, on {commonest.link}: {one_line(commonest.latest)}"
    return _ADVICE_BY_LOSS[loss]


def _search_advice(search: SearchView, *, is_running: bool) -> Iterator[str]:
    tried = sum(search.statuses.values())
    are_many = tried >= _MIN_CANDIDATES_FOR_ADVICE
    broken = sum(search.statuses.get(status, 0) for status in _BROKEN_STATUSES)
    if are_many and 100 * broken > _NOTABLE_BROKEN_PERCENT * tried:
        yield f"{percent(broken, tried)} of candidates did not work: try fuller feedback from the scorer"
    elif not search.promotions and (are_many or (tried and not is_running)):
        yield "nothing was promoted: give the engineer an idea with harness steer"
