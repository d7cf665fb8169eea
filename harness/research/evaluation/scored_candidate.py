"""A candidate together with its program and a valid measurement."""

from dataclasses import dataclass
from functools import cached_property

from harness.ledger.candidates import Candidate
from harness.ledger.outputs import code_of
from harness.ledger.store import Ledger
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Program, Task


@dataclass(eq=False)
class ScoredCandidate:
    """A candidate whose program has a valid score. Instances are compared and hashed by identity."""

    record: Candidate
    program: Program
    measurement: Measurement

    @property
    def id(self) -> str:
        return self.record.id

    @cached_property
    def code(self) -> Program:
        """Its program, less any output that is stored with it."""
        return code_of(self.program)

    @property
    def score(self) -> float:
        assert self.measurement.score is not None
        return self.measurement.score

    @property
    def is_exact(self) -> bool:
        """Whether its score has never been seen to vary."""
        return self.measurement.is_exact

    def score_beside(self, other: "ScoredCandidate") -> float:
        """Return the score of `other` to compare with this one's: from the same rounds, if there were any."""
        comparison = self.measurement.beside.get(other.id)
        return comparison.score if comparison else other.score

    def record_score(self, task: Task) -> None:
        """Copy the measurement to the record, from which a resume restores it.

        Nothing else writes a record's score.
        """
        self.record.score = self.score
        self.record.scorer = task.scorer
        self.record.measurement = self.measurement.model_dump_json(exclude={"log"})  # the journal has it
        self.record.digest = task.digest(self.program)


def restore_candidate(task: Task, ledger: Ledger, record: Candidate) -> ScoredCandidate:
    """Rebuild a scored candidate from its record and its commit."""
    program = ledger.repository.read(str(record.commit_id), task.is_part_of_program, like=task.public)
    measurement = Measurement.model_validate_json(str(record.measurement))
    return ScoredCandidate(record, program, measurement)
