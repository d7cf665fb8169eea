"""Who wrote a candidate, so that its falsifier can come from another vendor.

A candidate's authors are all who wrote what its judges have to pass:

- its proposer, with every link that took part in the call or in its repair;
- the authors of its parent, and of a candidate that is merged into it, if those were never promoted;
- for a rebuild, which has no proposer, the authors of the code that was built.

They are given as one link, which has the vendors of them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.adapters.model_names import vendors_of
from harness.ledger import candidates
from harness.ledger.candidates import Candidate
from harness.ledger.journal import StepKind, read_results
from harness.ledger.rebuilds import REBUILD
from harness.runtime.context import RunContext


class _Author(BaseModel):
    link: Link | None
    """None for the user's own code."""


@dataclass(frozen=True)
class Authors:
    """Keeps the authors in the journal, since a candidate's record names one link and none of its vendors."""

    run: RunContext

    async def add(self, record: Candidate, proposer: Link | None) -> Link | None:
        """Store and return the authors of a candidate that has just been proposed."""
        link = joint_author([proposer, *self._inherited_by(record)])

        async def author() -> _Author:
            return _Author(link=link)

        step = f"{record.step}/author"
        vendors = link and sorted(link.vendors)
        await self.run.journal.step(StepKind.AUTHOR, step, vendors, _Author, author, is_cheap=True)
        return link

    def unjudged_vendors(self, record: Candidate) -> frozenset[str]:
        """The vendors that a proposal inherits if it builds on this candidate."""
        link = None if _has_led(record) else self._of(record)
        return link.vendors if link else frozenset()

    def _inherited_by(self, record: Candidate) -> list[Link | None]:
        sources = [self._find(each) for each in (record.parent_id, record.partner_id) if each]
        return [self._of(each) for each in sources if record.role == REBUILD or not _has_led(each)]

    def _of(self, record: Candidate) -> Link | None:
        if record.lane is None:  # a baseline, which is the user's own program or a copy of a promotion
            return self._of(self._find(record.parent_id)) if record.parent_id else None
        if stored := self._links_at(record, "author"):
            return stored[-1]
        # An earlier release stored no authors, but it did store the link of each answer.
        answers = [
            *self._links_at(record, str(record.role)),
            *self._links_at(record, f"repair/{record.role}"),
        ]
        return joint_author([*answers, _link_named(record.author), *self._inherited_by(record)])

    def _links_at(self, record: Candidate, step: str) -> list[Link | None]:
        results = self.run.database.read(read_results, record.run_id, f"{record.step}/{step}")
        return [_Author.model_validate_json(result).link for result in results]

    def _find(self, candidate_id: str) -> Candidate:
        record = self.run.database.read(candidates.find, candidate_id)
        assert record
        return record


def joint_author(links: Sequence[Link | None]) -> Link | None:
    """Return the first link, with the vendors of them all. None if there is no link."""
    authors = [link for link in links if link]
    vendors = frozenset(vendor for link in authors for vendor in link.vendors)
    return replace(authors[0], vendors=vendors) if authors else None


def _has_led(record: Candidate) -> bool:
    return record.lane is None or record.rank is not None


def _link_named(name: str | None) -> Link | None:
    if not name:
        return None
    provider, _, model = name.partition(":")
    return Link(provider, model, vendors_of(model, None))
