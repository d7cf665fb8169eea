"""The settings that are stored with a research run, for a resume and for reports."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from harness.ledger.runs import RunRow
from harness.times import RESEARCH_WAIT_MINUTES


class Checkout(BaseModel):
    """Where a task's git repository stood when a run began."""

    model_config = ConfigDict(frozen=True)

    commit: str
    prefix: str = ""
    """The task's folder, from the top of the repository and with a final slash. Empty for the top."""
    uncommitted: list[str] = []
    """The task's files that differed from the commit: changed, deleted, or new and not ignored."""


class RunSettings(BaseModel):
    """The JSON in a research run's `settings` column. The field names are a stored format.

    A field has a default if an earlier release did not store it.
    """

    model_config = ConfigDict(frozen=True)

    width: int
    patience: int | None
    """None if the user gave none. Earlier releases always stored a number."""
    generations: int | None
    minutes: float | None
    direction: Literal["minimize", "maximize"]
    sandbox: str
    """The name of the sandbox on the coordinating machine, or "none"."""
    cluster: str | None = None
    """The address of the Dask scheduler."""
    routes: str
    """The path of the route table that the run began with."""
    python: str | None
    """The Python that `HARNESS_PYTHON` chose, if that was set."""
    scorer: str
    """The fingerprint of the scorer when the run last started or resumed."""
    format: str
    """The tool that the task was written for: "harness", or another."""
    options: dict[str, Any] = {}
    """What the command line added to the task, as a dump of `TaskOptions`."""
    engineers: list[str] = ["engineer"]
    """The names of all that the run has had, since a resume may bring another table."""
    secrets_left_out: bool = False
    """Whether secret and ignored files were kept out of the run's commits."""
    wait_minutes: float = RESEARCH_WAIT_MINUTES
    checkout: Checkout | None = None
    """None if the task was in no git repository, or in one with no commit."""
    self_reported: bool = False
    """Whether the score came from a process that the candidate ran in."""
    target: float | None = None
    """The task's target when the run last started or resumed."""
    answer: Literal["program", "output"] = "program"

    @classmethod
    def of(cls, run: RunRow) -> Self:
        """Read a research run's settings."""
        return cls.model_validate(run.settings)
