"""One candidate: its idea, its change, its code, and all the evidence on it."""

from collections.abc import Iterator

from harness.dashboard.cells import Command, outcome_badge
from harness.dashboard.frame import Choice
from harness.dashboard.highlighting import SourceListing
from harness.dashboard.pages.calls import calls_table
from harness.dashboard.pages.lineage import read_lineage
from harness.dashboard.rendering import Content
from harness.dashboard.visit import Visit
from harness.files import Files
from harness.ledger import candidates, lineage
from harness.ledger.candidates import Candidate
from harness.paths import ledger_option
from harness.reports.layout.candidate import failed_edit_listings, measurements_table
from harness.reports.layout.cases import case_blocks
from harness.reports.layout.transcript import describe_cost
from harness.reports.page import Block, Fact, Facts, IdCell, Listing, NoteBlock, Section, VerdictsBlock
from harness.reports.phrases import describe_duration, describe_gain, describe_moment
from harness.reports.views.changes import changed_files, diff_between
from harness.reports.views.detail import CandidateView
from harness.reports.views.scope import scope_of
from harness.text import clip_middle, counted, format_score

_LINEAGE_DEPTH = 3
_MAX_FILES = 20
_MAX_FILE_CHARACTERS = 100_000


def candidate_page(visit: Visit, view: CandidateView) -> Content:
    detail = view.detail
    candidate = detail.candidate
    bases = _bases(visit, candidate)
    against = visit.choice("against", ("parent", "leader", "baseline"), default="parent")
    base = bases.get(against) or next(iter(bases.values()), None)
    files = changed_files(visit.reader, candidate)
    diff = Listing("", diff_between(visit.reader, base, candidate), is_diff=True)
    return Content(
        title=f"Candidate {candidate.id}",
        template="candidate.html",
        scope=scope_of(view.run),
        tab="/candidates",
        values={
            "id": candidate.id,
            "outcome": outcome_badge(candidate.status),
            "has_files": bool(files),
            "summary": [_facts(visit, view, bases), VerdictsBlock(detail.verdicts)],
            "bases": [
                Choice(f"{name}, {other.id}", visit.address_with(against=name), other is base)
                for name, other in bases.items()
            ],
            "diff": diff if diff.text else NoteBlock("The two programs are the same."),
            "evidence": [
                *failed_edit_listings(detail),
                *_file_sections(files),
                *case_blocks(detail.cases, with_cases=True),
                measurements_table(detail, detail.measurements),
                Listing("What it printed", detail.log),
                calls_table("Calls", view.calls),
            ],
            "lineage": read_lineage(visit, candidate, view.run, depth=_LINEAGE_DEPTH),
        },
    )


def _bases(visit: Visit, candidate: Candidate) -> dict[str, Candidate]:
    """Return the programs that a candidate can be compared with, by what each is to it."""
    if not candidate.commit_id:
        return {}
    bases = {
        "parent": candidates.find(visit.db, candidate.parent_id or ""),
        "leader": candidates.find(visit.db, candidate.leader_id or ""),
        "baseline": lineage.original_of(visit.db, candidate),
    }
    distinct: dict[str, Candidate] = {}
    for name, base in bases.items():
        if base and base.id not in (candidate.id, *(each.id for each in distinct.values())):
            distinct[name] = base
    return distinct


def _facts(visit: Visit, view: CandidateView, bases: dict[str, Candidate]) -> Facts:
    candidate = view.detail.candidate
    time = f"began {describe_moment(candidate.started_at)}"
    if candidate.ended_at:
        time += f", and took {describe_duration(candidate.ended_at - candidate.started_at)}"
    export = f"harness export {candidate.id} --to DIR{ledger_option(visit.reader.folder)}"
    facts = [
        Fact("Score", _describe_score(candidate, bases.get("leader") or bases.get("parent"))),
        Fact("Idea", candidate.idea),
        Fact("Outcome", candidate.detail),
        Fact("Proposer", ", on ".join(filter(None, (candidate.role, candidate.author)))),
        Fact("Parent", IdCell(candidate.parent_id or "")),
        Fact("Merged with", IdCell(candidate.partner_id or "")),
        Fact(
            "Cost",
            f"{describe_cost(view.total)}, for {counted(len(view.calls), 'call')}" if view.calls else "",
        ),
        Fact("Time", time),
        Fact("Export", Command(export) if candidate.commit_id else ""),
    ]
    return Facts([fact for fact in facts if fact.text])


def _describe_score(candidate: Candidate, leader: Candidate | None) -> str:
    if candidate.score is None:
        return ""
    if leader is None or leader.score is None:
        return format_score(candidate.score)
    return describe_gain(candidate.score_of(leader), candidate.score, candidate.statistics.error)


def _file_sections(files: Files) -> Iterator[Block]:
    for path, file in list(files.items())[:_MAX_FILES]:
        block: Block = NoteBlock(f"It is not text, and has {counted(len(file.content), 'byte')}.")
        if file.text is not None:
            block = SourceListing("", clip_middle(file.text, _MAX_FILE_CHARACTERS), file_name=path)
        yield Section(f"The whole of {path}", [block], folded=True)
    if len(files) > _MAX_FILES:
        yield NoteBlock(f"The download has {counted(len(files) - _MAX_FILES, 'more file')}.")
