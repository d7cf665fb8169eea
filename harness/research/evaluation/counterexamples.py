"""Finding out which of a falsifier's test cases a program fails. What happens counts, and not the forecast.

The cases are run together, and a batch that fails is halved, until the first fatal case is found. A short
list is always sorted to its end. A long one is given up, with the rest unsettled, after a few cases that no
version passes, or after too many evaluations.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from harness.ledger.candidates import CandidateStatus
from harness.ledger.case_reports import MAX_LISTED, CaseReport, CaseSource
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.measurement import Measurement
from harness.text import clip

_SHORT_LIST = 32
_MAX_UNUSABLE = 4
_MAX_EVALUATIONS = 100
_MAX_SLOW_EVALUATIONS = 20
"""Enough to find one case among 30,000."""
_SLOW_SEARCH_SECONDS = 300
# A batch that fails after this long, and this many times the usual, may have run into a time limit.
_OVERLOADED_SECONDS = 5
_OVERLOADED_FACTOR = 3
_LISTED_CHARACTERS = 1000

RunBatch = Callable[[Sequence[str]], Awaitable[Measurement]]


@dataclass
class CaseResults:
    """Cases, sorted by what happened when the candidate ran them."""

    count: int = 0
    """How many there were. Those that follow a fatal one are in no list."""
    passed: list[str] = field(default_factory=list)
    fatal: list[str] = field(default_factory=list)
    """Counterexamples: the candidate fails these, and the leader or the user's own program passes."""
    unusable: list[str] = field(default_factory=list)
    """Both of those fail these too, so they may be no proper inputs."""
    unsettled: list[str] = field(default_factory=list)
    """These were in a batch that failed, and the search was given up before them."""

    def report(self, source: CaseSource) -> CaseReport:
        """Sum the results up for the journal. Cases that no model wrote out may be huge, so they are cut."""
        listed = self.passed[:MAX_LISTED]
        return CaseReport(
            source=source,
            count=self.count,
            passed_count=len(self.passed),
            passed=listed if source == "written" else [clip(case, _LISTED_CHARACTERS) for case in listed],
            fatal=self.fatal,
            unusable=self.unusable,
            unsettled_count=len(self.unsettled),
        )


async def sort_cases(
    cases: Sequence[str], *, on_candidate: RunBatch, on_controls: Sequence[RunBatch], plain_seconds: float
) -> CaseResults:
    """Run the cases on a candidate. A case is a proper input only if one of the controls passes it.

    `plain_seconds` is how long the candidate's evaluation takes without them.
    """
    search = _Search(list(dict.fromkeys(cases)), on_candidate, on_controls, plain_seconds)
    return await search.run()


async def any_passes(on_controls: Sequence[RunBatch], batch: Sequence[str]) -> bool:
    for on_control in on_controls:
        if (await on_control(batch)).outcome == "valid":
            return True
    return False


@dataclass
class _Search:
    """One search for a fatal case."""

    cases: list[str]
    on_candidate: RunBatch
    on_controls: Sequence[RunBatch]
    plain_seconds: float
    results: CaseResults = field(default_factory=CaseResults)
    evaluations: int = 0
    seconds: float = 0

    async def run(self) -> CaseResults:
        self.results.count = len(self.cases)
        if batch := self.cases:
            measurement = await self.on_candidate(batch)
            while await self._is_too_much_for_any(batch, measurement):
                batch = batch[: len(batch) // 4]
                measurement = await self.on_candidate(batch)
            await self._settle(batch, measurement)
            self.results.unsettled += self.cases[len(batch) :]
        return self.results

    async def _is_too_much_for_any(self, batch: list[str], measurement: Measurement) -> bool:
        """Whether a batch seems not to fit into one evaluation. Each halving would wait out a time limit."""
        limit = max(_OVERLOADED_SECONDS, _OVERLOADED_FACTOR * self.plain_seconds)
        is_overloaded = measurement.outcome != "valid" and measurement.seconds > limit
        return is_overloaded and len(batch) > _SHORT_LIST and not await any_passes(self.on_controls, batch)

    async def _try(self, batch: list[str], *, must_fail: bool = False) -> bool:
        """Sort a batch, and say whether it passed whole. One that `must_fail` is halved without a run."""
        if self.results.fatal:
            return False
        if self._is_given_up:
            self.results.unsettled += batch
            return False
        if must_fail and len(batch) > 1 and len(self.cases) > _SHORT_LIST:
            await self._halve(batch)
            return False
        measurement = await self.on_candidate(batch)
        self.evaluations += 1
        self.seconds += measurement.seconds
        await self._settle(batch, measurement)
        return measurement.outcome == "valid"

    async def _settle(self, batch: list[str], measurement: Measurement) -> None:
        if measurement.outcome == "valid":
            self.results.passed += batch
        elif len(batch) > 1:
            await self._halve(batch)
        elif not await any_passes(self.on_controls, batch):
            self.results.unusable += batch
        elif measurement.outcome == "error":
            raise EliminatedError(CandidateStatus.SCORER_ERROR, measurement.feedback)
        else:
            self.results.fatal += batch

    async def _halve(self, failed: list[str]) -> None:
        half = len(failed) // 2
        first_passed = await self._try(failed[:half])
        await self._try(failed[half:], must_fail=first_passed)

    @property
    def _is_given_up(self) -> bool:
        limit = _MAX_SLOW_EVALUATIONS if self.seconds > _SLOW_SEARCH_SECONDS else _MAX_EVALUATIONS
        is_spent = self.evaluations >= limit or len(self.results.unusable) >= _MAX_UNUSABLE
        return is_spent and len(self.cases) > _SHORT_LIST
