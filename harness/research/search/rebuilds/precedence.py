"""Promoting a model's proposal before a rebuild, which would otherwise waste what was paid for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness.aio import ChangeSignal
from harness.ledger.candidates import Milestone
from harness.research.search.trial import Trial


class Precedence:
    """Knows which proposals are in the research loop, and makes a rebuild wait for the valid ones."""

    def __init__(self) -> None:
        self._proposals: set[Trial] = set()
        self._trial_ended = ChangeSignal()

    @property
    def is_proposal_being_checked(self) -> bool:
        return any(trial.record.reached >= Milestone.VALID for trial in self._proposals)

    @asynccontextmanager
    async def track(self, trial: Trial) -> AsyncIterator[None]:
        """Count a trial as in the loop for the length of the block."""
        if not trial.is_rebuild:
            self._proposals.add(trial)
        try:
            yield
        finally:
            self._proposals.discard(trial)
            self._trial_ended.announce()

    async def wait_for_proposals(self, trial: Trial) -> None:
        """Hold a rebuild until no proposal is being checked. Any other trial goes on at once."""
        while trial.is_rebuild and self.is_proposal_being_checked:
            await self._trial_ended.next.wait()
