"""The archive: a bounded set of varied programs, from which each candidate's parent is picked."""

from collections import Counter
from collections.abc import Mapping

from harness.ledger.candidates import CandidateStatus
from harness.ledger.outputs import code_of
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.task.definition import Program, Task

ARCHIVE_SIZE = 32
_LEADER_WEIGHT = 1.0
_RUNNER_UP_WEIGHT = 0.1
"""The weight of the best program after the leader. The next has half of this, then a third, and so on."""
_ONE_CHANGED_LINE = 2
"""Changing one line takes one hash out of a program's set, and puts one in."""


class Archive:
    """Holds valid programs, each with a weight, and picks each as a parent in proportion to its weight.

    So a new leader is picked about ten times running, and the longer it gives nothing, the wider the search.
    """

    def __init__(self, task: Task, original: Program, times_picked: Mapping[str, int]) -> None:
        """`times_picked` is how often each program, by its digest, has been a parent so far."""
        self._task = task
        self._original = code_of(original)
        self._times_picked = Counter(times_picked)
        self._members: dict[ScoredCandidate, set[int]] = {}
        """Each with the lines in which it differs from the original."""

    def add(self, candidate: ScoredCandidate, best: ScoredCandidate) -> None:
        """Add a program unless it is here already. A full archive drops the member with the least weight."""
        if all(candidate.record.digest != member.record.digest for member in self._members):
            self._members[candidate] = self._changed_lines(candidate)
        if len(self._members) > ARCHIVE_SIZE:
            weights = self.runner_up_weights(best)
            lightest = min(self._members, key=lambda member: weights.get(member, 0))
            self.drop(lightest.id)

    def find(self, candidate_id: str) -> ScoredCandidate | None:
        return next((member for member in self._members if member.id == candidate_id), None)

    def drop(self, candidate_id: str | None) -> None:
        self._members = {
            member: lines for member, lines in self._members.items() if member.id != candidate_id
        }

    def next_parent(self, best: ScoredCandidate, *, avoids_leader: bool = False) -> ScoredCandidate:
        """Return the program that has been picked least often for its weight.

        With `avoids_leader`, that is the leader only if no runner-up has any weight.
        """
        weights = {best: 0 if avoids_leader else _LEADER_WEIGHT, **self.runner_up_weights(best)}

        def priority(candidate: ScoredCandidate) -> float:
            return weights[candidate] / (1 + self._times_picked[str(candidate.record.digest)])

        return max(weights, key=priority)

    def count_pick(self, parent: ScoredCandidate) -> None:
        self._times_picked[str(parent.record.digest)] += 1

    def runner_up_weights(self, best: ScoredCandidate) -> dict[ScoredCandidate, float]:
        """Weigh all but the leader by their rank in score. A near copy of a better program weighs nothing."""
        runners_up = [
            member
            for member in self._members
            if member.record.status != CandidateStatus.REVOKED and member.record.digest != best.record.digest
        ]
        runners_up.sort(key=lambda member: self._task.gain(best.score, member.score))

        weights: dict[ScoredCandidate, float] = {}
        better_programs = [self._changed_lines(best)]
        for member in runners_up:
            lines = self._members[member]
            if all(len(lines ^ better) > _ONE_CHANGED_LINE for better in better_programs):
                weights[member] = _RUNNER_UP_WEIGHT / len(better_programs)
                better_programs.append(lines)
            else:
                weights[member] = 0
        return weights

    def _changed_lines(self, candidate: ScoredCandidate) -> set[int]:
        code = candidate.code
        return _line_hashes(code, self._original) ^ _line_hashes(self._original, code)


def _line_hashes(program: Program, other: Program) -> set[int]:
    """Hash the lines of those files that are not the same in `other`."""
    return {
        hash((path, line.strip()))
        for path, file in program.items()
        if file is not other.get(path) and file != other.get(path)  # most files are one object
        for line in file.content.splitlines()
    }
