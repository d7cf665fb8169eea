"""`PairRequest`: what a pair command was asked to do."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from harness.routing.table_file import LinkEntry
from harness.times import PAIR_WAIT_MINUTES

Workflow = Literal["plan", "implement", "quick", "review", "tournament"]


class PairRequest(BaseModel):
    """All that a pair command was asked to do.

    It is stored with the run, so that a resume needs nothing else. Its fields are a stored format.
    """

    workflow: Workflow
    routes: Path
    """The route table's file."""
    chains: dict[str, list[LinkEntry]]
    """The links of each role that takes part. A tournament has `implementer/1`, `implementer/2` and so on."""
    goal: str = ""
    """What the plan should achieve or, in a review, what to look at most."""
    plan: str = ""
    """The plan to carry out or to review. Empty if the run makes its own, or needs none."""
    slot: str = "default"
    """The name that this repository's plan is stored under."""
    rounds: int = 1
    """The most tries that a planner or an implementer gets."""
    checks: list[str] = []
    """Shell commands that must exit 0."""
    include: list[str] = []
    """Patterns for files that look secret, and that the user says are not."""
    base: str | None = None
    """For a review of a branch, the ref that the branch started from."""
    review_only: bool = False
    isolated: bool = False
    """Whether an accepted change goes to a separate folder, and not into the user's files."""
    sandboxed: bool = True
    wait_minutes: float = PAIR_WAIT_MINUTES
    """How long a role may be without a working link."""

    @property
    def reviews_local_changes(self) -> bool:
        """Whether the change to review is the user's own, and not an implementer's."""
        return self.workflow == "review" or (self.workflow == "implement" and self.review_only)


def role_of(chain_name: str) -> str:
    """The role that a key of `PairRequest.chains` stands for: `implementer` for `implementer/2`."""
    return chain_name.partition("/")[0]
