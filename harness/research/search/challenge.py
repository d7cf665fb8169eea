"""A valid candidate's bid to replace the leader."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.research.evaluation.scored_candidate import ScoredCandidate


@dataclass(kw_only=True)
class Challenge:
    """A candidate, the leader that it must beat, and the terms on which the two are compared."""

    candidate: ScoredCandidate
    """Replaced at each confirmation, by the same candidate with its confirmed score."""
    leader: ScoredCandidate
    """The leader when the candidate was begun. Another lane may have replaced it since."""
    cases: Sequence[str]
    """The counterexamples that were known then."""
    tried: int
    """The candidate's number since the last promotion. The higher it is, the stricter the test."""
    step: str
    """What the names of the journal steps begin with."""
