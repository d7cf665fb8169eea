"""The evidence on one candidate: its diff, its measurements, and what each role said of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.ledger import candidates, steps
from harness.ledger.candidates import Candidate
from harness.ledger.reader import LedgerReader
from harness.ledger.steps import StoredAnswer, StoredEdit, StoredMeasurement
from harness.reports.views.cases import CaseSet, read_case_sets
from harness.reports.views.changes import diff_between, failed_edits
from harness.text import format_score

_ITSELF = "this candidate"
_EARLIER = "an earlier program"
_OTHER_PROGRAMS = {
    "leader": "the leader",
    "control": "the leader",
    "drift": "the leader",
    "baseline": "the baseline",
    "original": "your own program",
    "own": "your own program",
    "revoked": _EARLIER,
}
"""The program that was measured, by a part of the step's name."""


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
    problem: str = ""
    """Why the quotation or the measurement was not found. Empty if it was, or is of a kind with no check."""

    @property
    def is_quotation(self) -> bool:
        """Whether it truly quotes a file. That is the only kind of evidence whose text is checked."""
        return self.kind == "file" and not self.problem

    @property
    def cites_measurement(self) -> bool:
        return self.kind == "measurement" and not self.problem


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
    program: str
    """Whose measurement it is, in words."""
    input: str


@dataclass(frozen=True, kw_only=True)
class CandidateDetail:
    """A candidate with its evidence."""

    candidate: Candidate
    diff: str
    diff_base: str | None
    """The id that the diff is from: the leader that it replaced, or if it replaced none, its parent."""
    failed_edits: list[StoredEdit]
    measurements: list[MeasurementStep]
    verdicts: list[RoleVerdict]
    cases: list[CaseSet]
    log: str
    """What its benchmark or build printed."""


def read_candidate_detail(reader: LedgerReader, candidate: Candidate) -> CandidateDetail:
    measurements = steps.measurements_below(reader.db, candidate.run_id, candidate.step)
    answers = steps.answers_by_role(reader.db, candidate.run_id, candidate.step)
    is_own_change = candidate.lane is not None and candidate.rank is None
    base_id = candidate.parent_id if is_own_change else candidate.leader_id
    return CandidateDetail(
        candidate=candidate,
        diff=diff_between(reader, candidates.find(reader.db, base_id or ""), candidate),
        diff_base=base_id,
        failed_edits=failed_edits(reader, candidate),
        measurements=_measurement_steps(measurements),
        verdicts=[_verdict(answer, candidate) for answer in answers.values()],
        cases=read_case_sets(reader, candidate, answers),
        log=candidates.log_of(reader.db, candidate),
    )


def _verdict(answer: StoredAnswer, candidate: Candidate) -> RoleVerdict:
    return RoleVerdict(
        role=answer.role,
        link=str(answer.link),
        decision=answer.envelope.decision,
        why=answer.envelope.why,
        evidence=[_evidence_item(index, answer, candidate) for index in range(len(answer.envelope.evidence))],
    )


def _evidence_item(index: int, answer: StoredAnswer, candidate: Candidate) -> EvidenceItem:
    evidence = answer.envelope.evidence[index]
    measured = None
    if evidence.kind == "measurement" and answer.measured is not None:
        measured = answer.measured.get(evidence.ref)

    # The proposer's brief had the parent's score, since the candidate did not exist yet.
    cites_parent_score = measured and evidence.ref == "score" and answer.role == candidate.role
    score_after = None
    if cites_parent_score and candidate.score is not None:
        score_after = format_score(candidate.score)

    return EvidenceItem(
        kind=evidence.kind,
        ref=evidence.ref,
        text=evidence.text,
        measured=measured,
        score_after=score_after,
        problem=answer.evidence_problems.get(index, ""),
    )


def _measurement_steps(stored: Sequence[tuple[str, StoredMeasurement]]) -> list[MeasurementStep]:
    """Say what each measurement was of. The journal has only a hash of that, so it goes by steps' names."""
    measurements = []
    seeds = set()
    own_seeds = set()
    for name, result in stored:
        parts = name.split("/")
        program = next(
            (_OTHER_PROGRAMS[part] for part in reversed(parts) if part in _OTHER_PROGRAMS), _ITSELF
        )
        given = "the same seed" if result.seed in seeds else "a fresh seed"
        if "cases" in parts or "recheck" in parts:  # each program runs them on a seed that it has passed
            given = "test cases"
            program = _ITSELF if result.seed in own_seeds else _EARLIER
        elif program == _ITSELF:
            own_seeds.add(result.seed)
        seeds.add(result.seed)
        measurements.append(MeasurementStep(name=name, result=result, program=program, input=given))
    return measurements
