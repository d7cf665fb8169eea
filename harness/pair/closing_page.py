"""The report that a pair command prints for a person when it ends."""

from collections.abc import Sequence

from harness.contracts.envelopes.pair import CodeReview, Finding, ImplementationReview, PlanReview
from harness.errors import FailureKind
from harness.pair.call_summary import CallSummary
from harness.pair.result import ComparedCheck, PairResult, PairReview, TournamentEntry, WorkflowResult
from harness.reports.page import Block, Facts, Listing, Section, Table
from harness.reports.phrases import describe_bill
from harness.reports.summary import RunSummary
from harness.text import one_line
from harness.workspace.changes import describe_not_taken
from harness.workspace.check_result import CheckResult
from harness.workspace.secret_filter import describe_left_out


def closing_page(result: PairResult, summary: RunSummary) -> Section:
    """Lay out the verdict, the plan, the review, a tournament's entries and the calls."""
    workflow = result.workflow
    blocks: list[Block] = [_facts(result, summary)]
    if workflow.plan is not None:
        blocks.append(Listing(f"The plan, in the slot {workflow.slot}", workflow.plan))
    if workflow.review:
        blocks += _review_blocks(workflow.review)
    blocks.append(_entries_table(workflow.entries))
    blocks.append(_calls_table(result.calls))
    return Section(f"Run {result.run_id}: {result.status.replace('_', ' ')}", blocks)


def _facts(result: PairResult, summary: RunSummary) -> Facts:
    workflow = result.workflow
    rows = [
        ("Verdict", (workflow.verdict or "none").replace("_", " ")),
        ("Summary", _summary_of(workflow.review)),
        ("Changed", ", ".join(workflow.changed or ())),
        ("Not taken", describe_not_taken(workflow.not_taken)),
        ("Not reviewed", ", ".join(workflow.not_reviewed)),
        ("Left out", describe_left_out(workflow.left_out)),
    ]
    rows += [("Check", _describe_check(check)) for check in workflow.checks]
    if workflow.claim:
        rows += [("Deviation", deviation) for deviation in workflow.claim.deviations]
    rows.append(("Money", describe_bill(summary)))
    for failure in summary.failures:
        if failure.kind == FailureKind.NO_EFFORT:
            rows.append(("Effort", f"{failure.link}: {failure.latest}"))
    rows.append(("Next", _next_step(workflow, result.run_id)))
    if result.status != "completed":
        resume = f"harness jobs resume {result.run_id} carries on, with more --rounds or --budget if need be"
        rows.append(("Next", resume))
    return Facts([(name, text) for name, text in rows if text])


def _summary_of(review: PairReview | None) -> str:
    if review is None:
        return ""
    return review.why if isinstance(review, CodeReview) else review.summary


def _describe_check(check: CheckResult) -> str:
    outcome = check.fault or "passed"
    if isinstance(check, ComparedCheck):
        if check.excused and check.tests:
            outcome += f", but only in tests that failed before: {one_line(', '.join(check.tests.failed))}"
        elif check.why_not_excused:
            outcome += f"; it failed before too, but {check.why_not_excused}"
    return f"{check.command}: {outcome}"


def _next_step(workflow: WorkflowResult, run_id: str) -> str:
    """What the user can do with the result. Empty if there is nothing to suggest."""
    if workflow.changed == []:
        return "no file was changed"
    if workflow.applied:
        return f"the change is in your files, uncommitted; harness apply {run_id} --undo takes it out"
    if workflow.winner:
        return f"harness apply {run_id} [ENTRY] puts {workflow.winner}, or another, into your files"
    if workflow.tree:
        return f"it is in {workflow.tree}; harness apply {run_id} puts it into your files"
    if workflow.claim or (workflow.changed and workflow.verdict == "unfinished"):
        return f"harness apply {run_id} puts it into your files as it stands"
    if workflow.verdict == "approve" and workflow.plan is not None:
        return f"harness implement --slot {workflow.slot}"
    return ""


def _review_blocks(review: PairReview) -> list[Block]:
    """A table of the review's findings, and then any other lists that this kind of review has."""
    match review:
        case PlanReview():
            rows = [
                [_describe_confidence(finding.confidence), finding.problem, finding.recommendation]
                for finding in review.findings
            ]
            lists = {"Open questions": review.open_questions, "Residual risks": review.residual_risks}
        case ImplementationReview():
            rows = [[f"{fix.file}:{fix.line}", fix.problem, fix.correction] for fix in review.fixes]
            lists = {}
        case CodeReview():
            rows = [
                [_describe_finding(finding), finding.problem, finding.recommendation]
                for finding in review.findings
            ]
            lists = {"Next steps": review.next_steps}
    blocks: list[Block] = [Table("Findings", ["", "Problem", "Remedy"], rows)]
    for title, points in lists.items():
        blocks.append(Listing(title, "\n".join(f"- {point}" for point in points)))
    return blocks


def _describe_finding(finding: Finding) -> str:
    """A finding's place in the code, its severity and the reviewer's confidence, on a line each."""
    place = f"{finding.file}:{finding.line_start}"
    if finding.line_end != finding.line_start:
        place += f"-{finding.line_end}"
    return f"{place}\n{finding.severity}\n{_describe_confidence(finding.confidence)}"


def _describe_confidence(confidence: float) -> str:
    return f"{confidence:.0%} sure"


def _entries_table(entries: Sequence[TournamentEntry]) -> Table:
    rows = []
    for entry in entries:
        changed = ", ".join(entry.changed)
        if entry.not_taken:
            changed += f"\nNot taken: {describe_not_taken(entry.not_taken)}"
        rows.append([str(entry.place or "out"), entry.label, entry.link, changed, entry.reason or ""])
    return Table("Entries", ["Place", "Entry", "Implementer", "Changed", "Why"], rows)


def _calls_table(calls: Sequence[CallSummary]) -> Table:
    number_headers = ["Seconds", "Tokens in/out", "Cost"]
    rows = [_call_row(call) for call in calls]
    return Table("Calls", ["Role", "Model", "Brief", *number_headers], rows, number_headers)


def _call_row(call: CallSummary) -> list[str]:
    return [
        call.role,
        f"{call.provider}:{call.model or 'unknown'}" if call.answered else "no answer",
        "continued" if call.continued else "afresh",
        f"{call.seconds:,.1f}",
        f"{call.usage.input_tokens:,}/{call.usage.output_tokens:,}" if call.usage else "unavailable",
        "unmetered" if call.cost_usd is None else f"${call.cost_usd}",
    ]
