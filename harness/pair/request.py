"""All that a command was asked to do. It is stored with the run, so that a resume needs nothing else."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from harness.routing.table_file import LinkEntry

Workflow = Literal["plan", "implement", "quick", "review", "tournament"]


class PairRequest(BaseModel):
    workflow: Workflow
    routes: Path
    chains: dict[str, list[LinkEntry]]
    goal: str = ""
    plan: str = ""
    slot: str = "default"
    rounds: int = 1
    checks: list[str] = []
    include: list[str] = []
    base: str | None = None
    review_only: bool = False
    isolated: bool = False
    sandboxed: bool = True
