"""A bounded set of varied programs to build on, and whose turn it is."""

from collections import Counter
from collections.abc import Mapping

from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.task.model import Program, Task

SIZE = 32
_RUNNER_UP = 0.1
"""The most turns that another program gets, for each of the leader's."""
_ONE_CHANGED_LINE = 2


class Archive:
    def __init__(self, task: Task, origin: Program, turns: Mapping[str, int]) -> None:
        """`turns` is how often each program, by its digest, has been a parent."""
        self._task = task
        self._origin = _lines(origin)
        self._turns = Counter(turns)
        self._changes: dict[ScoredCandidate, set[int]] = {}

    def add(self, entry: ScoredCandidate, best: ScoredCandidate) -> None:
        if all(entry.record.digest != member.record.digest for member in self._changes):
            self._changes[entry] = _lines(entry.program) ^ self._origin
        if len(self._changes) > SIZE:
            weights = self.weights(best)
            self.drop(min(self._changes, key=lambda member: weights.get(member, 0)).record.id)

    def find(self, candidate_id: str) -> ScoredCandidate | None:
        return next((entry for entry in self._changes if entry.record.id == candidate_id), None)

    def drop(self, candidate_id: str | None) -> None:
        self._changes = {
            entry: lines for entry, lines in self._changes.items() if entry.record.id != candidate_id
        }

    def next_parent(self, best: ScoredCandidate) -> ScoredCandidate:
        """Turns are shared out by weight, so the longer the leader gives nothing, the wider the search."""
        weights = {best: 1.0} | self.weights(best)
        return max(weights, key=lambda entry: weights[entry] / (1 + self._turns[str(entry.record.digest)]))

    def count_turn(self, parent: ScoredCandidate) -> None:
        self._turns[str(parent.record.digest)] += 1

    def weights(self, best: ScoredCandidate) -> dict[ScoredCandidate, float]:
        """Of all but the leader: by rank in score, and none for a near copy of a better program."""
        others = [
            e
            for e in self._changes
            if e.record.status != CandidateStatus.REVOKED and e.record.digest != best.record.digest
        ]
        others.sort(key=lambda entry: self._task.gain(best.score, entry.score))
        weights = {}
        better = [_lines(best.program) ^ self._origin]
        for entry in others:
            novel = all(len(self._changes[entry] ^ lines) > _ONE_CHANGED_LINE for lines in better)
            weights[entry] = _RUNNER_UP / len(better) if novel else 0
            better += [self._changes[entry]] if novel else []
        return weights


def _lines(program: Program) -> set[int]:
    return {
        hash((path, line.strip())) for path, file in program.items() for line in file.content.splitlines()
    }
