"""Who wrote a candidate's code. The falsifier of a rebuild must be independent of that, in later runs too."""

from dataclasses import dataclass

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.ledger import candidates
from harness.ledger.candidates import Candidate
from harness.ledger.journal import StepKind, read_results
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.runtime.context import RunContext


class _Author(BaseModel):
    link: Link | None
    """With every vendor that had a hand in the code. None for the user's own."""


@dataclass(frozen=True)
class Authors:
    """Keeps the authors in the journal, since a candidate's record names one link and none of its vendors."""

    run: RunContext

    async def note(self, record: Candidate, link: Link | None) -> None:
        async def author() -> _Author:
            return _Author(link=link)

        await self.run.journal.step(
            StepKind.AUTHOR, f"{record.step}/author", link and sorted(link.vendors), _Author, author
        )

    def is_known(self, leader: ScoredCandidate) -> bool:
        """False only for code that was promoted before the output became the task's answer."""
        return self._find(leader.record) is not None

    def of(self, leader: ScoredCandidate) -> Link | None:
        author = self._find(leader.record)
        assert author
        return author.link

    def _find(self, record: Candidate) -> _Author | None:
        if record.lane is None:  # a baseline, which is the user's own program or a copy of a promotion
            source = self.run.database.read(candidates.find, record.parent_id) if record.parent_id else None
            return self._find(source) if source else _Author(link=None)
        results = self.run.database.read(read_results, record.run_id, f"{record.step}/author")
        return _Author.model_validate_json(results[-1]) if results else None
