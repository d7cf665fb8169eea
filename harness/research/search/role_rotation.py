"""Which role proposes the next candidate: the engineer, or a specialist such as the tuner."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.roles import Roles
from harness.research.search.archive import Archive


@dataclass(frozen=True)
class RoleTurn:
    """The role whose turn it is."""

    role: str
    """A specialist, or "engineer" for whichever engineer is booked."""
    partner: ScoredCandidate | None = None
    """For the combinator, the program to merge into the leader."""


ENGINEERS_TURN = RoleTurn("engineer")


class RoleRotation:
    """Decides which role proposes each candidate. Engineers propose at least every other one."""

    def __init__(
        self,
        roles: Roles,
        archive: Archive,
        weighted_by_cost: Callable[[int], int],
        can_build_on: Callable[[str, ScoredCandidate], bool],
    ) -> None:
        """`weighted_by_cost` turns a lane's generation into the count that a contract's `every` goes by.

        `can_build_on` says whether what a role makes from a program could be judged.
        """
        self._can_build_on = can_build_on
        self._weighted_by_cost = weighted_by_cost
        self._specialists = [contract for contract in roles.others.values() if contract.proposes]
        self._engineers = roles.engineers.keys()
        self._archive = archive
        self._last_role: str | None = None
        self._last_generation: dict[str, int] = {}
        """When each role last had a turn."""
        self._worked_on: set[tuple[str, str]] = set()
        """Each specialist's role, with the id of each program that it has tuned or merged in."""

    def next_turn(self, generation: int, best: ScoredCandidate, *, all_are_due: bool = False) -> RoleTurn:
        """Pick the longest-waiting specialist that is due and has work to do, or else the engineer."""
        if self._last_role != "engineer":
            return ENGINEERS_TURN
        for contract in sorted(self._specialists, key=lambda each: self._last_generation.get(each.role, 0)):
            role = contract.role
            waited = self._weighted_by_cost(generation - self._last_generation.get(role, 0))
            if not all_are_due and waited < contract.policy.every:
                continue
            if role == "tuner" and (role, best.id) in self._worked_on:
                continue
            if role != "combinator":
                return RoleTurn(role)
            partner = self._pick_partner(best)
            if partner:
                return RoleTurn(role, partner)
        return ENGINEERS_TURN

    def count_turn(self, record: Candidate) -> None:
        """Note that a candidate's role has had its turn."""
        role = "engineer" if record.role in self._engineers else str(record.role)
        self._last_role = role
        self._last_generation[role] = record.generation or 0
        if role != "engineer":
            self._worked_on.add((role, str(record.partner_id or record.parent_id)))

    def _pick_partner(self, best: ScoredCandidate) -> ScoredCandidate | None:
        """Pick a runner-up to merge into the leader. One whose gain was real but came too late goes first."""
        weights = self._archive.runner_up_weights(best)
        eligible = [
            candidate
            for candidate in weights
            if candidate.record.status in (CandidateStatus.SUPERSEDED, CandidateStatus.NOT_BETTER)
            and candidate.record.parent_id != best.id  # or it would be its own merge
            and ("combinator", candidate.id) not in self._worked_on
            and self._can_build_on("combinator", candidate)
        ]

        def priority(candidate: ScoredCandidate) -> tuple[bool, float]:
            return candidate.record.status == CandidateStatus.SUPERSEDED, weights[candidate]

        return max(eligible, key=priority, default=None)
