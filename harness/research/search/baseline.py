"""Where a run starts: the best of the user's own program and the task's earlier promotions."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import ConfigError, FailClosedError, UnfitWorkerError
from harness.events.stream import inform, warn
from harness.ledger import candidates
from harness.ledger.accounts import RunMode
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.store import Ledger
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.preflight import check_reach, require_valid_start
from harness.research.evaluation.rounds import Rounds
from harness.research.evaluation.scored_candidate import ScoredCandidate, restore
from harness.research.evaluation.significance import is_clear
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.model import Task

_TRIES_OF_AN_EARLIER_BEST = 3


@dataclass(frozen=True)
class Baseline:
    """Finds the program that one run starts from."""

    task: Task
    book: RunMode
    run_id: str
    evaluator: Evaluator
    ledger: Ledger
    sandbox: str

    async def establish(self) -> Leaderboard:
        """A resumed run takes up its own standings. A new one measures everything again."""
        task = self.task
        database = self.ledger.database
        evaluator = self.evaluator
        stored = await database.transact(candidates.counterexamples, self.book, str(task.folder))
        led = await database.transact(candidates.ever_led, self.run_id)
        try:
            measurement, cases = await self._measure_original(stored)
            if not led and (doubt := await check_reach(task, measurement, cases, evaluator)):
                warn("check the task", detail=doubt)
        except UnfitWorkerError as error:  # with no baseline yet, that is bad input, as on one machine
            raise ConfigError(str(error.__cause__)) from error
        if not led:
            starts = await self._choose_start(measurement, cases)
            return Leaderboard(task, self.book, starts, cases, evaluator, database)
        # The measurements above were replayed, so they say nothing of this machine as it is now.
        now = await evaluator.measure(f"resume/{time.time()}", task.program, cases)
        require_valid_start(task, now, self.sandbox)
        entries = [restore(task, self.ledger, record) for record in led]
        leaderboard = Leaderboard(task, self.book, entries, cases, evaluator, database)
        if any(record.scorer != task.scorer for record in led if record.status != CandidateStatus.REVOKED):
            warn("the scorer has changed, so the leaders are measured again")
            await leaderboard.rescore(measurement)
        await leaderboard.retest("resume", "it fails a counterexample")
        return leaderboard

    async def _measure_original(self, cases: list[str]) -> tuple[Measurement, list[str]]:
        """With the stored cases that it passes. The others no longer fit the task."""
        program = self.task.program
        evaluator = self.evaluator
        measurement = await evaluator.estimate("baseline", program, cases)
        if measurement.outcome != "valid" and cases:
            kept = []
            for case in cases:
                if (await evaluator.measure("baseline/case", program, [case])).outcome == "valid":
                    kept.append(case)
                else:
                    warn("the task's own program fails a stored case; set aside", case=case)
            cases = kept
            measurement = await evaluator.estimate("baseline/kept", program, kept)
        require_valid_start(self.task, measurement, self.sandbox)
        if self.task.origin and measurement.feedback.startswith("error:"):
            warn("its evaluator faults the task's own program", detail=measurement.feedback)
        return measurement, cases

    async def _choose_start(self, measurement: Measurement, cases: list[str]) -> list[ScoredCandidate]:
        """The user's own program, followed by an earlier run's best if the run starts from that."""
        task = self.task
        read = self.ledger.database.read
        lineage = self._lineage()
        promotions = read(candidates.promotions, lineage)
        if not promotions and (other := read(candidates.promoted_before, self.book, str(task.folder))):
            kept = f"harness export {other.id} has the old best"
            detail = f"you changed the program, so this run starts from it; {kept}"
            warn("earlier gains are not carried over", detail=detail)
        original = ScoredCandidate(self._new_record("original", lineage), task.program, measurement)
        best = await self._best_of(original, await self._contenders(promotions, cases), cases)
        if best is original:
            starts = [await self._stored(self._new_record("0", lineage), original, None)]
        else:
            starts = [await self._stored(original.record, original, None)]
            starts.append(await self._stored(self._new_record("0", lineage), best, best.record))
        starts[-1].record.rank = 0
        await self.ledger.database.transact(candidates.save, *(entry.record for entry in starts))
        inform("baseline", score=starts[-1].score, continues=starts[-1].record.parent_id)
        if averaged := starts[-1].measurement.mean_of:
            detail = f"the evaluator gives no score of its own, so it is the mean of {', '.join(averaged)}"
            warn("the score is an average", detail=detail)
        if not starts[-1].measurement.is_exact:
            inform("the scorer is noisy, so each gain will be tested on paired seeds")
        return starts

    def _lineage(self) -> str:
        """Runs build on each other until the user changes the program themselves."""
        task = self.task
        own = {path: file.text for path, file in task.program.items()}
        for first in self.ledger.database.read(candidates.first_of_each_lineage, self.book, str(task.folder)):
            program = self.ledger.repository.read(str(first.commit_id), task.may_edit)
            if own == {path: file.text for path, file in program.items()}:
                return first.lineage
        return self.run_id

    def _new_record(self, name: str, lineage: str) -> Candidate:
        return Candidate(f"{self.run_id}-{name}", self.run_id, lineage, status=CandidateStatus.BASELINE)

    async def _stored(
        self, record: Candidate, entry: ScoredCandidate, parent: Candidate | None
    ) -> ScoredCandidate:
        record.parent_id = parent.id if parent else None
        files = {**self.task.public, **entry.program}
        on = parent.commit_id if parent else None
        record.commit_id = await self.ledger.repository.commit(record.id, on, files, "Baseline", whole=True)
        return ScoredCandidate(record, entry.program, entry.measurement).noted(self.task)

    async def _contenders(self, latest_first: Sequence[Candidate], cases: list[str]) -> list[ScoredCandidate]:
        """Stored scores may be from another scorer, so the latest that passes competes with the best."""
        best_first = sorted(latest_first, key=lambda c: c.score or 0, reverse=self.task.beats(1, 0))
        tried: dict[str, ScoredCandidate | None] = {}
        for order in (latest_first, best_first):
            for earlier in order:
                if earlier.id not in tried:
                    tried[earlier.id] = await self._measure_earlier(earlier, cases)
                if tried[earlier.id]:
                    break
        return [entry for entry in tried.values() if entry]

    async def _measure_earlier(self, earlier: Candidate, cases: list[str]) -> ScoredCandidate | None:
        """None if it no longer passes. A crash is no verdict, so then it is measured again."""
        task = self.task
        repository = self.ledger.repository
        commit = str(earlier.commit_id)
        its_original = self.ledger.database.read(candidates.ever_led, earlier.run_id)[0]
        if not all(map(task.may_edit, repository.changed(str(its_original.commit_id), commit))):
            warn("an earlier best changed a file that is no longer editable", candidate=earlier.id)
            return None
        program = repository.read(commit, task.may_edit)
        same_scorer = earlier.scorer == task.scorer
        for number in range(_TRIES_OF_AN_EARLIER_BEST):
            step = f"baseline/{earlier.id}/try/{number}"
            found = await self.evaluator.estimate(step, program, cases)
            if found.outcome == "valid":
                found.seeds += earlier.seeds if same_scorer else 0
                return ScoredCandidate(earlier, program, found)
            if await self.evaluator.is_at_fault(step, program, cases, found):
                await self._drop(earlier, found)
                return None
        if same_scorer:  # to go on would bury a gain that was paid for
            raise FailClosedError(f"the earlier best, {earlier.id}, cannot be measured: {found.feedback}")
        await self._drop(earlier, found)
        return None

    async def _drop(self, earlier: Candidate, found: Measurement) -> None:
        """It is revoked only by the scorer that passed it, since the user may go back to that one."""
        warn("an earlier best no longer passes", candidate=earlier.id, detail=found.feedback)
        if earlier.scorer == self.task.scorer:
            why = f"it failed a fresh seed: {found.why_not_valid}"
            await self.ledger.database.transact(candidates.revoke, earlier.id, why)

    async def _best_of(
        self, original: ScoredCandidate, contenders: list[ScoredCandidate], cases: list[str]
    ) -> ScoredCandidate:
        """The first contender, unless another program beats it by more than luck could."""
        entries = [*contenders, original]
        if not contenders or all(entry.measurement.is_exact for entry in entries):
            return min(entries, key=lambda entry: self.task.gain(original.score, entry.score))
        failed: list[ScoredCandidate] = []

        async def on_failure(who: ScoredCandidate, found: Measurement, step: str) -> None:
            if who is not original and await self.evaluator.is_at_fault(step, who.program, cases, found):
                await self._drop(who.record, found)
                failed.append(who)

        suffixes = {entry: f"/{entry.record.id}" for entry in entries}
        rounds = Rounds(
            self.task, self.evaluator, suffixes, cases, f"baseline/pair/{len(entries)}", on_failure
        )
        while not rounds.are_enough:
            await rounds.add()
            if failed:
                return await self._best_of(original, [c for c in contenders if c not in failed], cases)
        best = entries[0]
        for entry in entries:
            entry.measurement = rounds.mean(entry, [original])
            best = entry if is_clear(rounds.gains(entry, best)) else best
        return best
