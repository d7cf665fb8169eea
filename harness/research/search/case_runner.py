"""Running test cases on a confirmed candidate: those kept from earlier attacks, and its own falsifier's.

| A case that the candidate | Is |
|---|---|
| passes | kept, and run on each later candidate before its judges are asked |
| fails, while the leader or the user's own program passes | a counterexample, which joins every evaluation |
| fails, as both of those do | of no use, and no longer kept |

Kept cases are run in an evaluation of their own, whose score is ignored, so they change no timing.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from harness.contracts.envelopes.research import Attack
from harness.events.stream import warn
from harness.ledger import candidates, kept_cases, steps
from harness.ledger.accounts import RunMode
from harness.ledger.candidates import CandidateStatus
from harness.ledger.case_reports import CaseReport, CaseSource
from harness.ledger.journal import StepKind
from harness.ledger.kept_cases import KeptCase
from harness.research.evaluation.case_generator import MAX_CASES, GeneratorRunner
from harness.research.evaluation.counterexamples import CaseResults, RunBatch, any_passes, sort_cases
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.cases import Coverage
from harness.research.search.challenge import Challenge
from harness.research.search.leader_monitor import LeaderMonitor
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.definition import Task
from harness.runtime.context import RunContext
from harness.text import clip, counted, digest

_SHOWN_GENERATORS = 2
_CASE_CHARACTERS = 300
_SEED_DIGITS = 6

_ReportT = TypeVar("_ReportT", bound=CaseReport)


class KeptReport(CaseReport):
    """What came of the kept cases."""

    last_id: int = 0
    """That of the newest among them."""


@dataclass(frozen=True, kw_only=True)
class CaseRunner:
    """Runs cases, keeps those that pass, and kills a candidate that has a counterexample."""

    task: Task
    mode: RunMode
    run: RunContext
    evaluator: Evaluator
    generators: GeneratorRunner
    leaderboard: Leaderboard
    monitor: LeaderMonitor

    async def drop_stale_cases(self) -> None:
        """Try the cases that were kept under another scorer on the leader, and drop them if it fails."""
        stale = [case for case in await self._kept() if case.scorer != self.task.scorer]
        if not stale:
            return
        on_leader = partial(self._measure, "kept_cases", self.leaderboard.best)
        for is_generated in (False, True):
            texts = [case.text for case in stale if case.is_generated == is_generated]
            if texts and (await on_leader(texts)).outcome != "valid":
                detail = f"the leader no longer passes {counted(len(texts), 'kept case')} together"
                warn("the scorer has changed, so kept cases are dropped", detail=detail)
                await self._forget(texts)
        await self.run.database.transact(kept_cases.set_scorer, self.mode, self._task_name, self.task.scorer)

    async def require_kept_cases(
        self, challenge: Challenge, *, after: KeptReport | None = None
    ) -> KeptReport:
        """Kill a candidate that fails a kept case. With `after`, run only those that were kept since."""
        last_id = after.last_id if after else 0
        kept = [
            case
            for case in await self._kept()
            if case.id > last_id and case.candidate_id != challenge.candidate.id
        ]
        if not kept:
            return after or KeptReport(source="kept")
        newest = max(case.id for case in kept)

        async def run() -> KeptReport:
            results = await self._sort(challenge, "kept", [case.text for case in kept])
            await self._forget_useless(challenge, kept, results)
            return KeptReport(**dict(results.report("kept")), last_id=newest)

        # The first report does not depend on what is kept by now, so that a resume has the same one.
        name, subject = (f"kept_since/{newest}", newest) if after else ("kept", None)
        report = await self._step(challenge, name, subject, KeptReport, run)
        await self._kill_if_fatal(challenge, report, "An earlier falsifier gave it.")
        return report

    async def run_attack(self, challenge: Challenge, attack: Attack) -> list[CaseReport]:
        """Run the falsifier's written cases, and then its generator's. Kill the candidate if one is fatal."""
        reports = []
        for name, subject, run in (
            ("written", attack.cases, partial(self._run_written, challenge, attack.cases)),
            (
                "generated",
                attack.generator.strip(),
                partial(self._run_generated, challenge, attack.generator),
            ),
        ):
            if subject and self.task.settings.cases:
                reports.append(await self._step(challenge, name, subject, CaseReport, run))
                await self._kill_if_fatal(challenge, reports[-1], attack.why)
        return reports

    async def coverage(self, challenge: Challenge, report: KeptReport) -> Coverage:
        """Gather what the candidate has passed already, for its judges."""
        kept = [case for case in await self._kept() if case.id <= report.last_id]
        sources = dict.fromkeys(case.candidate_id for case in kept if case.is_generated)
        return Coverage(
            kept=report,
            counterexamples=challenge.cases,
            generators=[self._generator_for(each) for each in list(sources)[:_SHOWN_GENERATORS]],
        )

    @property
    def _task_name(self) -> str:
        return str(self.task.folder)

    async def _kept(self) -> list[KeptCase]:
        if not self.task.settings.cases:
            return []
        return await self.run.database.transact(kept_cases.read, self.mode, self._task_name)

    async def _keep(self, texts: Sequence[str], candidate: ScoredCandidate, *, is_generated: bool) -> None:
        add = partial(
            kept_cases.add, is_generated=is_generated, candidate_id=candidate.id, scorer=self.task.scorer
        )
        await self.run.database.transact(add, self.mode, self._task_name, texts)

    async def _forget(self, texts: Sequence[str]) -> None:
        if texts:
            await self.run.database.transact(kept_cases.remove, self.mode, self._task_name, texts)

    async def _run_written(self, challenge: Challenge, written: Sequence[str]) -> CaseReport:
        cases = list(dict.fromkeys(written))
        results = await self._sort(challenge, "written", cases[:MAX_CASES])
        await self._keep(results.passed, challenge.candidate, is_generated=False)
        return results.report("written").model_copy(update={"is_cut": len(cases) > MAX_CASES})

    async def _run_generated(self, challenge: Challenge, source: str) -> CaseReport:
        # From the candidate's id, so that a resume makes the same cases, and finds their measurements.
        seed = int(digest(challenge.candidate.id)[:_SEED_DIGITS], 16)
        generated = await self.generators.generate(source, seed)
        results = await self._sort(challenge, "generated", generated.cases)
        await self._keep(results.passed, challenge.candidate, is_generated=True)
        facts = {"seed": seed, "is_cut": generated.is_cut, "fault": generated.fault}
        return results.report("generated").model_copy(update=facts)

    async def _forget_useless(
        self, challenge: Challenge, kept: Sequence[KeptCase], results: CaseResults
    ) -> None:
        """Drop the kept cases that no version passes, or each later candidate would repeat the search."""
        useless = set(results.unusable)
        if useless:  # and those that one of their generators printed, if there were too many to try
            suspects = {case.candidate_id for case in kept if case.is_generated and case.text in useless}
            siblings = {case.text for case in kept if case.is_generated and case.candidate_id in suspects}
            useless |= siblings.intersection(results.unsettled)
        elif results.unsettled:
            controls = self._controls(challenge, "kept")
            if not await any_passes(controls, [case.text for case in kept]):
                useless = set(results.unsettled)
        if useless:
            detail = f"the leader fails {counted(len(useless), 'kept case')}, alone or beside the others"
            warn("kept cases are dropped", detail=detail)
            await self._forget(list(useless))

    def _generator_for(self, candidate_id: str) -> str:
        record = self.run.database.read(candidates.find, candidate_id)
        assert record
        answer = self.run.database.read(steps.answers_by_role, record.run_id, record.step).get("falsifier")
        return answer.envelope.generator if answer else ""

    async def _step(
        self,
        challenge: Challenge,
        name: str,
        subject: object,
        shape: type[_ReportT],
        run: Callable[[], Awaitable[_ReportT]],
    ) -> _ReportT:
        inputs = (self.task.digest(challenge.candidate.program), subject)
        step = f"{challenge.step}/case_report/{name}"
        return await self.run.journal.step(StepKind.CASES, step, inputs, shape, run, is_cheap=True)

    async def _sort(self, challenge: Challenge, source: CaseSource, cases: Sequence[str]) -> CaseResults:
        return await sort_cases(
            cases,
            on_candidate=partial(self._measure, _step_of(challenge, source), challenge.candidate),
            on_controls=self._controls(challenge, source),
            plain_seconds=challenge.candidate.measurement.seconds,
        )

    def _controls(self, challenge: Challenge, source: CaseSource) -> list[RunBatch]:
        """The ways to run cases on the leader and on the user's own program."""
        controls = dict.fromkeys([challenge.leader, self.leaderboard.original])
        return [partial(self._measure, _step_of(challenge, source), control) for control in controls]

    async def _measure(self, step: str, subject: ScoredCandidate, cases: Sequence[str]) -> Measurement:
        self.evaluator.check_not_interrupted()
        # On a seed that the program has passed, so that only the cases differ.
        return await self.evaluator.measure(step, subject.program, cases, subject.measurement.seed)

    async def _kill_if_fatal(self, challenge: Challenge, report: CaseReport, why: str) -> None:
        if report.fatal:
            await self.monitor.add_counterexamples(
                report.fatal, killed=challenge.candidate, step=challenge.step
            )
            detail = f"it fails the case {clip(report.fatal[0], _CASE_CHARACTERS)!r}. {why}"
            raise EliminatedError(CandidateStatus.KILLED, detail)


def _step_of(challenge: Challenge, source: CaseSource) -> str:
    """The name of the measurements with cases from this source."""
    return f"{challenge.step}/cases" if source == "written" else f"{challenge.step}/{source}/cases"
