"""What came of the test cases that were run on a candidate. The journal stores it for reports."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

CaseSource = Literal["kept", "written", "generated"]
"""Cases that earlier candidates passed, that the falsifier wrote out, or that its generator printed."""

MAX_LISTED = 32
"""The most cases that a report lists of those that passed."""


class CaseReport(BaseModel):
    """What came of one set of cases."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    source: CaseSource
    count: int = 0
    """How many distinct cases were taken. Those that are not accounted for below have no result."""
    passed_count: int = 0
    passed: list[str] = []
    """The first `MAX_LISTED` of those that passed."""
    fatal: list[str] = []
    """Counterexamples: the candidate fails these, and the leader or the user's own program passes."""
    unusable: list[str] = []
    """Both of those fail these too, so they may be no proper inputs."""
    unsettled_count: int = 0
    """How many were left when the search among cases that failed together was given up."""
    is_cut: bool = False
    """Whether more cases were offered than are taken."""
    seed: int | None = None
    """The generator's."""
    fault: str = ""
    """What went wrong with the generator, worded to follow "the generator"."""

    @property
    def summary(self) -> str:
        """The counts, in words."""
        not_tried = self.count - self.passed_count - len(self.fatal + self.unusable) - self.unsettled_count
        counts = {
            "passed": self.passed_count,
            "failed by the candidate alone": len(self.fatal),
            "failed by its parent too": len(self.unusable),
            "left unsettled after a run with them failed": self.unsettled_count,
            "not tried alone": not_tried,
        }
        text = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
        if not text:
            return "none was run"
        return f"{text}; the rest were past the limit" if self.is_cut else text
