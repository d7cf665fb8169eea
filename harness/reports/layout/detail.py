"""The page that `harness show` gives for a run, a candidate or a call."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.ledger.calls import CallRow
from harness.ledger.candidates import Candidate
from harness.reports.layout.candidate import evidence_blocks
from harness.reports.layout.spend import describe_tokens, rehearsal_warning
from harness.reports.page import Block, Fact, Facts, IdCell, Listing, NoteBlock, Section, Table
from harness.reports.phrases import as_words, describe_moment, exact_dollars
from harness.reports.views.detail import MAX_LISTED, CallView, CandidateView, DetailView, RunView
from harness.text import format_score, one_line

_MAX_CELL_CHARACTERS = 120


def detail_page(view: DetailView) -> Section:
    """Lay out a run, a candidate or a call, under a warning if it was rehearsed."""
    match view:
        case RunView():
            page = _run_page(view)
        case CandidateView():
            page = _candidate_page(view)
        case CallView():
            page = _call_page(view)
    if view.run.book == "rehearsal":
        return replace(page, blocks=[rehearsal_warning(), *page.blocks])
    return page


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
        _calls_table("Calls", view.calls),
    ]
    return Section(f"Run {run.id}: {as_words(run.status)}", blocks)


def _candidate_page(view: CandidateView) -> Section:
    candidate = view.detail.candidate
    [cost] = exact_dollars([view.known_cost])
    if view.has_calls_of_unknown_cost:
        cost += ", and calls of unknown cost"
    facts = [
        Fact("Score", _describe_score(candidate)),
        Fact("Parent", candidate.parent_id or ""),
        Fact("Detail", candidate.detail),
        Fact("Cost", cost),
    ]
    blocks = [
        Facts([fact for fact in facts if fact.text]),
        *evidence_blocks(view.detail, every_measurement=True),
        _calls_table("Calls", view.calls),
    ]
    return Section(f"Candidate {candidate.id}: {as_words(candidate.status)}", blocks)


def _call_page(view: CallView) -> Section:
    call = view.call
    [cost] = _describe_costs([call])
    facts = [
        Fact("Step", f"{call.step} of run {call.run_id}, at {describe_moment(call.at)}"),
        Fact("Link", f"{call.link}, answered by {call.answered_by or 'no named model'}"),
        Fact("Cost", f"{cost} ({call.basis})"),
        Fact("Tokens", f"{describe_tokens(call.input_tokens)} in, {describe_tokens(call.output_tokens)} out"),
    ]
    if call.fault:
        facts.append(Fact("Fault", call.fault))

    blocks: list[Block] = [Facts(facts), _calls_table("This step's attempts", view.attempts)]
    if view.text.request is None:
        blocks.append(NoteBlock("Its prompt and reply have been pruned."))
    else:
        blocks.append(Listing("Prompt", _readable_request(view.text.request)))
        blocks.append(Listing("Raw reply", view.text.reply or "There was none."))
    return Section(f"Call {call.id}: {call.role}", blocks)


def _describe_score(candidate: Candidate) -> str:
    return "" if candidate.score is None else format_score(candidate.score)


def _describe_costs(calls: Sequence[CallRow]) -> list[str]:
    amounts = exact_dollars([call.cost_nanos or 0 for call in calls])
    return [
        "unknown" if call.basis in ("held", "unmetered") else amount
        for call, amount in zip(calls, amounts, strict=True)
    ]


def _calls_table(title: str, calls: Sequence[CallRow]) -> Table:
    rows = [
        [
            IdCell(call.id),
            call.role,
            call.link,
            str(call.attempt),
            cost,
            call.basis,
            one_line(call.fault or "", _MAX_CELL_CHARACTERS),
        ]
        for call, cost in zip(calls, _describe_costs(calls), strict=True)
    ]
    headers = ["Call", "Role", "Link", "Attempt", "Cost", "Basis", "Fault"]
    return Table(title, headers, rows, numbers=["Attempt", "Cost"])


def _readable_request(request: str) -> str:
    """Rewrite a JSON request so that its prompt can be read. A request that is not JSON is left as it is.

    Each API keeps its prompt under other keys, so every text of several lines is spelt out.
    """
    try:
        return "\n".join(_request_lines("", json.loads(request))) or request
    except (ValueError, RecursionError):
        return request


def _request_lines(path: str, value: object) -> Iterator[str]:
    """Yield the lines for the JSON value at `path`. A container is opened if it has such a text inside."""
    if isinstance(value, str) and "\n" in value:
        yield f"--- {path}\n{value}\n"
        return
    members = _members(value)
    is_whole_request = not path
    if is_whole_request or (members and "\\n" in json.dumps(value)):
        for key, member in members:
            yield from _request_lines(f"{path}.{key}".lstrip("."), member)
    else:
        yield f"{path}: {json.dumps(value, ensure_ascii=False)}"


def _members(value: object) -> list[tuple[object, object]]:
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list):
        return list(enumerate(value))
    return []
