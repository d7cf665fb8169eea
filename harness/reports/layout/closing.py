"""The page that ends a run. It fits one screen, and points to the full report for the rest."""

from collections.abc import Iterator, Sequence

from harness.errors import FailureKind
from harness.paths import ledger_option
from harness.reports.layout.headline import headline
from harness.reports.layout.spend import rehearsal_warning
from harness.reports.page import Block, Fact, Facts, NoteBlock, Section
from harness.reports.phrases import describe_approval, describe_duration
from harness.reports.views.report import Report
from harness.spend.money import dollars
from harness.text import as_words, counted, one_line

_MAX_IDEA_CHARACTERS = 85
_MAX_STOP_CHARACTERS = 170
_MAX_APPROVALS = 2


def closing_page(report: Report) -> Section:
    """Lay out the result of a report's one run, and what to do next."""
    run = report.run
    assert run
    facts = headline(report)
    rows = [
        *(_shortened(fact) for fact in facts if fact.label != "Next"),
        *_best_facts(report),
        *_fault_facts(report),
        *_under_one_label([*(fact.text for fact in facts if fact.label == "Next"), *_more_hints(report)]),
        Fact("Log", str(report.reader.run_folder(run.id))),
    ]
    blocks: list[Block] = [rehearsal_warning()] if report.rehearsal else []
    blocks += [Facts(rows), *_approval_blocks(report)]
    return Section(f"Run {run.id}: {as_words(run.status)}", blocks)


def _shortened(fact: Fact) -> Fact:
    """Cut the reason for a stop to one line, since the command has just printed all of it."""
    if fact.label != "Stopped":
        return fact
    return Fact(fact.label, one_line(fact.text.partition("\n")[0], _MAX_STOP_CHARACTERS))


def _best_facts(report: Report) -> Iterator[Fact]:
    if promotions := report.search.promotions:
        yield Fact("Last gain", one_line(promotions[-1].idea, _MAX_IDEA_CHARACTERS))


def _fault_facts(report: Report) -> Iterator[Fact]:
    """Count what went wrong with calls, so that none of it passes unseen."""
    failures = sum(failure.count for failure in report.failures if failure.kind != FailureKind.NOT_SET_UP)
    fallbacks = sum(fallback.count for fallback in report.fallbacks)
    waited = sum(wait.ended_at - wait.started_at for wait in report.waits if wait.ended_at)
    lost = sum(loss.cost for loss in report.spend.losses)
    parts = [
        f"{counted(failures, 'attempt')} failed or skipped" if failures else "",
        counted(fallbacks, "fallback") if fallbacks else "",
        f"{describe_duration(waited)} of waiting" if waited else "",
        f"{dollars(lost)} lost" if lost else "",
    ]
    if any(parts):
        yield Fact("Faults", "; ".join(filter(None, parts)))


def _more_hints(report: Report) -> Iterator[str]:
    option = ledger_option(report.reader.folder)
    yield f"harness report {report.runs[-1].id}{option} has the evidence, and where the money went"
    if report.rehearsal:
        yield "for real models, set a key, try it with harness doctor --live, and drop any --rehearse"


def _under_one_label(hints: Sequence[str]) -> list[Fact]:
    return [Fact("" if number else "Next", hint) for number, hint in enumerate(hints)]


def _approval_blocks(report: Report) -> Iterator[Block]:
    requests = report.pending_approvals
    for request in requests[:_MAX_APPROVALS]:
        yield NoteBlock(describe_approval(request), is_warning=True)
    if len(requests) > _MAX_APPROVALS:
        yield NoteBlock(f"The report lists all {len(requests):,} requests.")
