"""The evidence on one candidate: its diff, its measurements, and what each role said of it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from harness.ledger import candidates, steps
from harness.ledger.candidate_repo import CandidateRepo
from harness.ledger.candidates import Candidate
from harness.ledger.reader import LedgerReader
from harness.ledger.steps import StoredAnswer, StoredEvidence, StoredMeasurement
from harness.text import clip, format_score

_MAX_DIFF_CHARACTERS = 50_000
_CACHED_DIFFS = 500


@dataclass(frozen=True, kw_only=True)
class EvidenceItem:
    """One item of a role's evidence. If it cites a measurement, the true figure stands beside it."""

    kind: str
    ref: str
    text: str
    measured: str | None = None
    """The true value of the measurement that it cites. Format 1 did not store this."""
    score_after: str | None = None
    """The candidate's own score, where its proposer cited the score of its parent."""

    @property
    def is_quotation(self) -> bool:
        """Whether it quotes a file. That is the only kind of evidence whose text is checked."""
        return self.kind == "file"

    @property
    def cites_measurement(self) -> bool:
        return self.kind == "measurement"


@dataclass(frozen=True, kw_only=True)
class RoleVerdict:
    """What one role decided about a candidate, and why."""

    role: str
    link: str
    decision: str
    why: str
    evidence: list[EvidenceItem]


@dataclass(frozen=True, kw_only=True)
class MeasurementStep:
    """One of a candidate's measurements."""

    name: str
    """The step's name, without the candidate's prefix."""
    result: StoredMeasurement


@dataclass(frozen=True, kw_only=True)
class CandidateDetail:
    """A candidate with its evidence."""

    candidate: Candidate
    diff: str
    """From the leader that it was judged against."""
    measurements: list[MeasurementStep]
    verdicts: list[RoleVerdict]
    log: str
    """What its benchmark or build printed."""


def read_candidate_detail(reader: LedgerReader, candidate: Candidate) -> CandidateDetail:
    measurements = steps.measurements_below(reader.db, candidate.run_id, candidate.step)
    answers = steps.answers_by_role(reader.db, candidate.run_id, candidate.step)
    return CandidateDetail(
        candidate=candidate,
        diff=_diff_from_leader(reader, candidate),
        measurements=[MeasurementStep(name=name, result=result) for name, result in measurements],
        verdicts=[_verdict(answer, candidate) for answer in answers.values()],
        log=candidates.log_of(reader.db, candidate),
    )


def _verdict(answer: StoredAnswer, candidate: Candidate) -> RoleVerdict:
    return RoleVerdict(
        role=answer.role,
        link=str(answer.link),
        decision=answer.envelope.decision,
        why=answer.envelope.why,
        evidence=[_evidence_item(evidence, answer, candidate) for evidence in answer.envelope.evidence],
    )


def _evidence_item(evidence: StoredEvidence, answer: StoredAnswer, candidate: Candidate) -> EvidenceItem:
    measured = None
    if evidence.kind == "measurement" and answer.measured is not None:
        measured = answer.measured[evidence.ref]

    # The proposer's brief had the parent's score, since the candidate did not exist yet.
    cites_parent_score = measured and evidence.ref == "score" and answer.role == candidate.role
    score_after = None
    if cites_parent_score and candidate.score is not None:
        score_after = format_score(candidate.score)

    return EvidenceItem(
        kind=evidence.kind, ref=evidence.ref, text=evidence.text, measured=measured, score_after=score_after
    )


def _diff_from_leader(reader: LedgerReader, candidate: Candidate) -> str:
    leader = candidates.find(reader.db, candidate.leader_id) if candidate.leader_id else None
    if leader and leader.commit_id and candidate.commit_id:
        return _cached_diff(reader.repository.folder, leader.commit_id, candidate.commit_id)
    return ""


@lru_cache(maxsize=_CACHED_DIFFS)
def _cached_diff(repository: Path, before: str, after: str) -> str:
    return clip(CandidateRepo(repository).diff(before, after), _MAX_DIFF_CHARACTERS)
