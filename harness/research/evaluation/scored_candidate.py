"""A candidate that is in the running, and how one drops out."""

from dataclasses import dataclass
from typing import Self

from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.store import Ledger
from harness.research.evaluation.measurement import Measurement
from harness.research.task.model import Program, Task


@dataclass(eq=False)
class ScoredCandidate:
    """A candidate with a valid measurement."""

    record: Candidate
    program: Program
    measurement: Measurement

    @property
    def score(self) -> float:
        assert self.measurement.score is not None
        return self.measurement.score

    def score_beside(self, other: "ScoredCandidate") -> float:
        """The score of `other` to compare this one's with: from the same rounds, if there were any."""
        paired = self.measurement.beside.get(other.record.id)
        return paired.score if paired else other.score

    def noted(self, task: Task) -> Self:
        """With its measurement on its record, from which a resume builds it again."""
        self.record.score = self.score
        self.record.scorer = task.scorer
        self.record.measurement = self.measurement.model_dump_json()
        self.record.digest = task.digest(self.program)
        return self


class EliminatedError(Exception):
    def __init__(self, fate: CandidateStatus, detail: str) -> None:
        super().__init__(detail)
        self.fate = fate


def restore(task: Task, ledger: Ledger, record: Candidate) -> ScoredCandidate:
    program = ledger.repository.read(str(record.commit_id), task.may_edit)
    return ScoredCandidate(record, program, Measurement.model_validate_json(str(record.measurement)))
