"""The page that `harness show` gives for a run, a candidate or a call."""

from collections.abc import Sequence
from dataclasses import replace

from harness.ledger.candidates import Candidate
from harness.reports.layout.candidate import evidence_blocks
from harness.reports.layout.long_text import Length
from harness.reports.layout.spend import rehearsal_warning
from harness.reports.layout.transcript import describe_cost, raw_blocks, transcript_blocks
from harness.reports.page import Block, Fact, Facts, IdCell, Listing, NoteBlock, Section, Table
from harness.reports.phrases import exact_dollars
from harness.reports.views.detail import MAX_LISTED, CallView, CandidateView, DetailView, RunView
from harness.reports.views.transcript import RoleCall
from harness.text import as_words, format_score, one_line

_MAX_CELL_CHARACTERS = 120


def detail_page(view: DetailView, length: Length, *, raw: bool = False) -> Section:
    """Lay out a run, a candidate or a call, under a warning if it was rehearsed."""
    match view:
        case RunView():
            page = _run_page(view)
        case CandidateView():
            page = _candidate_page(view)
        case CallView():
            page = call_page(view, length, raw=raw)
    if view.run.book == "rehearsal":
        return replace(page, blocks=[rehearsal_warning(), *page.blocks])
    return page


def call_page(view: CallView, length: Length, *, raw: bool) -> Section:
    """Lay out a call's transcript or, with `raw`, only the request that was asked for."""
    request = view.request
    if raw:
        blocks = raw_blocks(request, view.raw_request, view.raw_reply, length)
        return Section(f"Request {request.id}: {request.role}", blocks)
    first = view.transcript.call.first
    return Section(f"Call {first.id}: {first.role}", transcript_blocks(view.transcript, length))


def _run_page(view: RunView) -> Section:
    run = view.run
    rows = [
        [
            IdCell(candidate.id),
            as_words(candidate.status),
            _describe_score(candidate),
            one_line(candidate.idea, _MAX_CELL_CHARACTERS),
        ]
        for candidate in view.candidates
    ]
    blocks: list[Block] = [
        Facts([Fact("Stopped", run.stop_reason)] if run.stop_reason else []),
        NoteBlock(f"At most the latest {MAX_LISTED} of each are listed."),
        Table("Candidates", ["Candidate", "Outcome", "Score", "Idea"], rows, numbers=["Score"]),
        *_calls_blocks(view.calls),
    ]
    return Section(f"Run {run.id}: {as_words(run.status)}", blocks)


def _candidate_page(view: CandidateView) -> Section:
    candidate = view.detail.candidate
    facts = [
        Fact("Score", _describe_score(candidate)),
        Fact("Parent", candidate.parent_id or ""),
        Fact("Detail", candidate.detail),
        Fact("Cost", describe_cost(view.total)),
    ]
    blocks = [
        Facts([fact for fact in facts if fact.text]),
        *evidence_blocks(view.detail, every_measurement=True),
        Listing("What it printed", view.detail.log),
        *_calls_blocks(view.calls),
    ]
    return Section(f"Candidate {candidate.id}: {as_words(candidate.status)}", blocks)


def _describe_score(candidate: Candidate) -> str:
    return "" if candidate.score is None else format_score(candidate.score)


def _calls_blocks(calls: Sequence[RoleCall]) -> list[Block]:
    amounts = exact_dollars([call.known_cost for call in calls])
    rows = [
        [
            IdCell(call.first.id),
            call.first.role,
            ", ".join(call.links),
            str(call.turns or ""),
            f"{len(call.requests):,}",
            describe_cost(call) if call.cost is None else amount,
            ", ".join(dict.fromkeys(request.basis for request in call.requests)),
            one_line(call.faults[-1] if call.faults else "", _MAX_CELL_CHARACTERS),
        ]
        for call, amount in zip(calls, amounts, strict=True)
    ]
    headers = ["Call", "Role", "Link", "Turns", "Requests", "Cost", "Basis", "Last fault"]
    table = Table("Calls", headers, rows, numbers=["Turns", "Requests", "Cost"])
    if not calls:
        return [table]
    return [table, NoteBlock(f"To read a call: harness show {calls[0].first.id}")]
