"""Establishing where a run starts, before it pays for any candidate.

The baseline is the better of the user's own program and the task's earlier promotions.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from harness.errors import ConfigError, UnfitWorkerError
from harness.events.stream import inform, note, warn
from harness.files import changed_names
from harness.ledger import candidates
from harness.ledger.accounts import RunMode
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.journal import StepKind
from harness.ledger.outputs import is_in_output_folder, output_folder_of, output_of, with_output
from harness.research.evaluation.estimate import estimate
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.failures import measure_original
from harness.research.evaluation.invalid_start import require_valid_start
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.output_builds import OutputBuilds, with_build_facts
from harness.research.evaluation.preflight import Finding, Preflight, PreflightChecks
from harness.research.evaluation.scored_candidate import ScoredCandidate, restore_candidate
from harness.research.search.counterexamples import Counterexamples
from harness.research.search.earlier_best import EarlierBestFinder
from harness.research.search.leader_monitor import LeaderMonitor
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.definition import Task
from harness.runtime.context import RunContext


@dataclass(frozen=True, kw_only=True)
class StartingPoint:
    """The leaders and the counterexamples that a run begins with, and the monitor that watches them."""

    leaderboard: Leaderboard
    counterexamples: Counterexamples
    monitor: LeaderMonitor
    preflight: Preflight


@dataclass(frozen=True, kw_only=True)
class BaselineFinder:
    """Measures and stores a new run's baseline, or restores a resumed run's leaders."""

    task: Task
    mode: RunMode
    run: RunContext
    evaluator: Evaluator
    sandbox_name: str

    async def establish(self) -> StartingPoint:
        """Return the run's starting point, or refuse a task that cannot be searched."""
        database = self.run.database
        stored_cases = await database.transact(candidates.counterexamples, self.mode, str(self.task.folder))
        past_leaders = await database.transact(candidates.ever_led, self.run.id)
        checks = PreflightChecks(
            task=self.task,
            evaluator=self.evaluator,
            sandbox_name=self.sandbox_name,
            report=_announce_finding,
            is_replay=bool(past_leaders),
        )
        try:
            await checks.check_tests()
            async with checks.progress("measuring the baseline"):
                build = await self._give_original_an_output(past_leaders) if self.task.keeps_output else None
                measurement, cases = await self._measure_original(stored_cases)
            if build:
                measurement = with_build_facts(measurement, build)
            if not past_leaders:
                await checks.check_edits(measurement, cases)
        except UnfitWorkerError as error:  # with no baseline yet, that is bad input, as on one machine
            raise ConfigError(str(error.__cause__)) from error

        if past_leaders:
            async with checks.progress("checking the leaders"):
                return await self._resume(past_leaders, measurement, cases)
        return await self._begin(checks, measurement, cases)

    async def _give_original_an_output(self, past_leaders: Sequence[Candidate]) -> Measurement | None:
        """Find the output of the user's own program. Return its first measurement, if it had to be built."""
        task = self.task
        evaluator = self.evaluator
        if past_leaders:
            evaluator.original = restore_candidate(task, self.run.ledger, past_leaders[0]).program
            return None
        if task.own_output:
            evaluator.original = with_output(task.program, task.own_output)
            return None
        if earlier := self.run.database.read(candidates.latest_original, self._find_lineage()):
            output = output_of(restore_candidate(task, self.run.ledger, earlier).program)
            evaluator.original = with_output(task.program, output)
            if output and (await measure_original(evaluator, "baseline/earlier", [])).outcome == "valid":
                return None
        builds = OutputBuilds(evaluator, self.run)
        evaluator.original, measurement = await builds.build("baseline/build", task.program, [])
        if measurement.outcome == "invalid":
            require_valid_start(task, measurement, self.sandbox_name)
        return measurement

    async def _measure_original(self, cases: list[str]) -> tuple[Measurement, list[str]]:
        """Measure the user's own program, and return the cases that it passes. No others fit the task."""
        program = self.evaluator.original
        measurement = await estimate(self.evaluator, "baseline", program, cases)
        if measurement.outcome != "valid" and cases:
            cases = await self._cases_passed_by_original(cases)
            measurement = await estimate(self.evaluator, "baseline/kept", program, cases)
        require_valid_start(self.task, measurement, self.sandbox_name)
        if self.task.origin and measurement.feedback.startswith("error:"):
            warn("its evaluator faults the task's own program", detail=measurement.feedback)
        return measurement, cases

    async def _cases_passed_by_original(self, cases: list[str]) -> list[str]:
        passed = []
        for case in cases:
            measurement = await self.evaluator.measure("baseline/case", self.evaluator.original, [case])
            if measurement.outcome == "valid":
                passed.append(case)
            else:
                warn("the task's own program fails a stored case; set aside", case=case)
        return passed

    async def _resume(
        self, past_leaders: Sequence[Candidate], original_measurement: Measurement, cases: list[str]
    ) -> StartingPoint:
        """Restore this run's leaders, and test them against whatever has changed since it stopped."""
        task = self.task
        # The measurements so far were replayed, so they say nothing of this machine as it is now.
        fresh_measurement = await measure_original(self.evaluator, f"resume/{time.time()}", cases)
        require_valid_start(task, fresh_measurement, self.sandbox_name)

        leaders = [restore_candidate(task, self.run.ledger, record) for record in past_leaders]
        start = self._starting_point(leaders, cases, await self._preflight(_no_preflight))
        if any(leader.record.scorer != task.scorer for leader in start.leaderboard.leaders):
            warn("the scorer has changed, so the leaders are measured again")
            await start.monitor.rescore(original_measurement)
        await start.monitor.retest_best("resume", reason="it fails a counterexample")
        return start

    async def _preflight(self, study: Callable[[], Awaitable[Preflight]]) -> Preflight:
        return await self.run.journal.step(StepKind.PREFLIGHT, "preflight", None, Preflight, study)

    def _starting_point(
        self, leaders: Sequence[ScoredCandidate], cases: list[str], preflight: Preflight
    ) -> StartingPoint:
        leaderboard = Leaderboard(task=self.task, run=self.run, ever_led=leaders)
        counterexamples = Counterexamples(
            task=self.task, mode=self.mode, run=self.run, evaluator=self.evaluator, cases=cases
        )
        monitor = LeaderMonitor(
            task=self.task,
            run=self.run,
            evaluator=self.evaluator,
            leaderboard=leaderboard,
            counterexamples=counterexamples,
        )
        return StartingPoint(
            leaderboard=leaderboard, counterexamples=counterexamples, monitor=monitor, preflight=preflight
        )

    async def _begin(
        self, checks: PreflightChecks, measurement: Measurement, cases: list[str]
    ) -> StartingPoint:
        """Store the user's own program, followed by an earlier run's best if the run starts from that."""
        lineage = self._find_lineage()
        promotions = self.run.database.read(candidates.promotions, lineage)
        if not promotions:
            self._warn_of_gains_left_behind()
        original = ScoredCandidate(
            self._new_record("original", lineage), self.evaluator.original, measurement
        )
        finder = EarlierBestFinder(task=self.task, run=self.run, evaluator=self.evaluator, cases=cases)
        best = original
        if promotions:
            async with checks.progress("measuring the earlier best"):
                best = await finder.best_start(original, promotions)
        preflight = await self._preflight(partial(checks.study, best.program, best.measurement))

        if best is original:
            baseline = await self._commit(self._new_record("0", lineage), original, parent=None)
            leaders = [baseline]
        else:
            committed_original = await self._commit(original.record, original, parent=None)
            baseline = await self._commit(self._new_record("0", lineage), best, parent=best.record)
            leaders = [committed_original, baseline]
        baseline.record.rank = 0
        records = [leader.record for leader in leaders]
        await self.run.database.transact(candidates.save, *records)
        _announce_baseline(baseline)
        return self._starting_point(leaders, cases, preflight)

    def _find_lineage(self) -> str:
        """Return the lineage that began from the user's program as it is now, or else start a new one.

        So runs build on each other until the user changes the program themselves.
        """
        task = self.task
        own_text = {path: file.text for path, file in task.program.items()}
        for first in self.run.database.read(candidates.first_of_each_lineage, self.mode, str(task.folder)):
            program = self.run.ledger.repository.read(str(first.commit_id), task.may_edit)
            if own_text == {path: file.text for path, file in program.items()} and self._has_own_output(
                first
            ):
                return first.lineage
        return self.run.id

    def _has_own_output(self, first: Candidate) -> bool:
        """Whether a lineage began from what the user now has in `output/`, where that matters."""
        if not self.task.keeps_output:
            return True
        files = self.run.ledger.repository.read(str(first.commit_id), is_in_output_folder)
        return not changed_names(output_folder_of(files), self.task.own_output)

    def _warn_of_gains_left_behind(self) -> None:
        old_best = self.run.database.read(candidates.promoted_before, self.mode, str(self.task.folder))
        if old_best:
            hint = f"harness export {old_best.id} has the old best"
            detail = f"you changed the program, so this run starts from it; {hint}"
            warn("earlier gains are not carried over", detail=detail)

    def _new_record(self, name: str, lineage: str) -> Candidate:
        return Candidate(
            id=f"{self.run.id}-{name}", run_id=self.run.id, lineage=lineage, status=CandidateStatus.BASELINE
        )

    async def _commit(
        self, record: Candidate, source: ScoredCandidate, *, parent: Candidate | None
    ) -> ScoredCandidate:
        """Commit the task's files with the program of `source`, and give `record` that commit and score."""
        record.parent_id = parent.id if parent else None
        parent_commit = parent.commit_id if parent else None
        files = {**self.task.public, **source.program}
        repository = self.run.ledger.repository
        record.commit_id = await repository.commit(record.id, parent_commit, files, "Baseline", whole=True)
        candidate = ScoredCandidate(record, source.program, source.measurement)
        candidate.record_score(self.task)
        return candidate


async def _no_preflight() -> Preflight:
    """Stand for the step in a run that began before it existed, whose briefs must stay as they were."""
    return Preflight()


def _announce_finding(finding: Finding) -> None:
    if finding.is_warning:
        warn("check the task", detail=finding.detail)
    elif finding.name == "profile":
        note("profile", detail=finding.detail)
    else:
        inform(finding.name, detail=finding.detail)


def _announce_baseline(baseline: ScoredCandidate) -> None:
    inform("baseline", score=baseline.score, continues=baseline.record.parent_id)
    if baseline.measurement.mean_of:
        metrics = ", ".join(baseline.measurement.mean_of)
        detail = f"the evaluator gives no score of its own, so it is the mean of {metrics}"
        warn("the score is an average", detail=detail)
    if not baseline.is_exact:
        inform("the scorer is noisy, so each gain will be tested on paired seeds")
