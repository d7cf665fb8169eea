"""Who leads, and the counterexamples that a leader must pass."""

import asyncio
import math
import statistics
from collections.abc import Awaitable, Callable, Sequence

from harness.events.stream import inform, warn
from harness.ledger import candidates
from harness.ledger.accounts import RunMode
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.database import Database
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.fresh_seeds import FreshSeeds
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.rounds import OnFailure, Rounds
from harness.research.evaluation.scored_candidate import EliminatedError, ScoredCandidate
from harness.research.evaluation.significance import collapses, is_clear
from harness.research.task.model import Task

_DRIFT_IN_STANDARD_ERRORS = 4

Confirm = Callable[[ScoredCandidate, ScoredCandidate], Awaitable[ScoredCandidate]]
"""Is given a candidate and a leader. It gives the candidate with its confirmed score, or eliminates it."""


class Leaderboard:
    def __init__(
        self,
        task: Task,
        book: RunMode,
        ever_led: list[ScoredCandidate],
        cases: list[str],
        evaluator: Evaluator,
        database: Database,
    ) -> None:
        """`ever_led` is the user's own program, an earlier run's best, and this run's promotions."""
        self.original = ever_led[0]
        self.cases = cases
        self.ever_led = {entry.record.id: entry for entry in ever_led}
        self.waiting: dict[str, Candidate] = {}
        """Those that would lead, if a costly step were approved."""
        self._task = task
        self._book = book
        self._evaluator = evaluator
        self._database = database
        self._leaders = [entry for entry in ever_led if entry.record.status != CandidateStatus.REVOKED]
        self._lock = asyncio.Lock()
        self._being_measured: set[ScoredCandidate] = set()

    @property
    def best(self) -> ScoredCandidate:
        return self._leaders[-1]

    @property
    def baseline(self) -> ScoredCandidate:
        return [entry for entry in self._leaders[:2] if entry.record.status == CandidateStatus.BASELINE][-1]

    def require_better_score(self, entry: ScoredCandidate, leader: ScoredCandidate) -> None:
        """Eliminate it if its score and the best's are both exact, and it is behind.

        `leader` led when the candidate was begun.
        """
        best = self.best
        if (
            entry.measurement.is_exact
            and best.measurement.is_exact
            and not self._task.beats(entry.score, best.score)
        ):
            if self._task.beats(entry.score, leader.score):
                raise EliminatedError(
                    CandidateStatus.SUPERSEDED, f"it beat {leader.record.id}, but not {best.record.id}"
                )
            raise EliminatedError(CandidateStatus.NOT_BETTER, entry.measurement.feedback)

    async def require_lead(
        self, entry: ScoredCandidate, leader: ScoredCandidate, confirm: Confirm
    ) -> ScoredCandidate:
        """Give a confirmed candidate back if it still beats the best, which other lanes may have changed.

        Scores that vary are compared only when measured side by side, which `confirm` does.
        """
        while not (entry.measurement.is_exact and self.best.measurement.is_exact):
            if (best := self.best).record.id in entry.measurement.beside:
                break
            try:
                entry = await confirm(entry, best)
            except EliminatedError as lost:
                if lost.fate != CandidateStatus.UNCONFIRMED or best is leader:
                    raise
                why = f"it beat {leader.record.id}, but not {best.record.id}: {lost}"
                raise EliminatedError(CandidateStatus.SUPERSEDED, why) from lost
        self.require_better_score(entry, leader)
        for rival in () if entry.record.id in self.waiting else self.waiting.values():
            if not self._task.beats(entry.score, rival.score or 0):  # it is judged only if that one is denied
                raise EliminatedError(CandidateStatus.AWAITING_APPROVAL, f"it waits behind {rival.id}")
        return entry

    async def promote(
        self,
        entry: ScoredCandidate,
        leader: ScoredCandidate,
        passed: Sequence[str],
        step: str,
        confirm: Confirm,
    ) -> ScoredCandidate:
        """`passed` are the cases that it has been measured on. Other lanes may have found more since."""
        async with self._lock:
            entry = await self.require_lead(entry, leader, confirm)
            again = entry.measurement if self.cases == list(passed) else await self._recheck(entry, step)
            if again.outcome == "invalid":
                raise EliminatedError(
                    CandidateStatus.KILLED, "it fails a counterexample found for another candidate"
                )
            await self._evaluator.require_valid(
                step, again, self.best.program, self.cases, CandidateStatus.KILLED
            )
            if not (entry.measurement.is_exact and self.baseline.measurement.is_exact):
                await self._set_beside_baseline(entry, step)
            entry.record.status = CandidateStatus.PROMOTED
            entry.record.rank = len(self.ever_led)
            entry.record.reached = Milestone.PROMOTED
            # Before the write, so that no lane measures the old best again meanwhile and moves the baseline.
            self._leaders.append(entry)
            self.ever_led[entry.record.id] = entry
            await self._save_with_baseline(entry)
            return entry

    async def notice_failure(
        self, leader: ScoredCandidate, found: Measurement, cases: Sequence[str], step: str
    ) -> None:
        """Revoke a leader that has failed a fresh seed, unless the fault is the machine's or the seed's."""
        if leader is not self.original and await self._evaluator.is_at_fault(
            step, leader.program, cases, found
        ):
            await self._revoke_promotion(leader, f"it failed a fresh seed: {found.why_not_valid}", step)

    async def notice_drift(self, leader: ScoredCandidate, found: Sequence[Measurement], step: str) -> None:
        """Measure the best again, with the baseline, if its score has moved by more than its noise."""
        known = leader.measurement
        noise = known.error * math.sqrt(1 + known.repeats / len(found))
        moved = abs(statistics.mean(each.score or 0 for each in found) - leader.score)
        if moved > _DRIFT_IN_STANDARD_ERRORS * noise and leader is self.best:
            await self._measure_best_again(f"{step}/drift")

    async def add_cases(self, cases: Sequence[str], killed: ScoredCandidate, step: str) -> None:
        """Another lane may have promoted the same fault, so the leader is tested again."""
        async with self._lock:
            for case in cases:
                if case not in self.cases:
                    key = (self._book, str(self._task.folder), case, killed.record.id)
                    await self._database.transact(candidates.add_counterexample, *key)
                    self.cases.append(case)
            await self.retest(step, f"it fails what killed {killed.record.id}")

    async def still_passes(self, entry: ScoredCandidate) -> bool:
        """Counterexamples may have been found since it was measured."""
        return (
            entry is self.best or not self.cases or (await self._recheck(entry, "archive")).outcome == "valid"
        )

    async def retest(self, step: str, why: str) -> None:
        while self.cases and self.best is not self.original:
            found = await self._recheck(best := self.best, step)
            if not await self._evaluator.really_fails(f"{step}/recheck", best.program, self.cases, found):
                break
            await self._revoke_promotion(best, why, step)

    async def rescore(self, original: Measurement) -> None:
        """After a change of scorer, a leader stays only if it still beats the one before it."""
        ahead: ScoredCandidate | None = None
        for entry in list(self._leaders):
            if entry.record.scorer != self._task.scorer:
                step = f"rescore/{entry.record.id}"
                found = await self._evaluator.estimate(step, entry.program, self.cases) if ahead else original
                if found.outcome != "valid":
                    await self._revoke(entry, f"the changed scorer refuses it: {found.feedback}")
                    continue
                entry.measurement = found
                entry.noted(self._task)
            if ahead and not self._task.beats(entry.score, ahead.score):
                await self._revoke(entry, f"by the changed scorer, it does not beat {ahead.record.id}")
                continue
            await self._database.transact(candidates.save, entry.record)
            ahead = entry
        if not self.best.measurement.is_exact and self.best is not self.original:
            await self._measure_best_again("rescore")

    async def _set_beside_baseline(self, entry: ScoredCandidate, step: str) -> None:
        """Give a noisy candidate and the baseline their scores from the same rounds, as reports show them."""
        if (
            paired := entry.measurement.beside.get(self.original.record.id)
        ) and self.baseline is self.original:
            update = {
                "score": paired.score,
                "error": paired.error,
                "repeats": paired.pairs,
                "has_varied": True,
            }
            self.original.measurement = self.original.measurement.model_copy(update=update)
            self.original.noted(self._task)
            return

        seeds = FreshSeeds(self._task, self._evaluator, entry, self.cases, f"{step}/gain")

        async def on_failure(who: ScoredCandidate, found: Measurement, name: str) -> None:
            if who is entry:
                await seeds.excuse(found, name)

        rounds = self._rounds_with_baseline(entry, f"{step}/gain", on_failure)
        await rounds.fill()
        self._take_scores(rounds)

    async def _measure_best_again(self, step: str) -> None:
        if (best := self.best) in self._being_measured:
            return

        async def on_failure(who: ScoredCandidate, found: Measurement, name: str) -> None:
            if who is best:
                await self.notice_failure(best, found, self.cases, name)

        rounds = self._rounds_with_baseline(best, f"{step}/{best.record.id}", on_failure)
        self._being_measured.add(best)
        try:
            while self.best is best and not rounds.are_enough:
                await rounds.add()
        finally:
            self._being_measured.remove(best)
        if self.best is not best:
            return
        before = best.score
        self._take_scores(rounds)
        await self._save_with_baseline(best)
        inform("the leader's score has moved, so it was measured again", was=before, score=best.score)
        original = self.original
        collapsed = collapses(rounds.scores(best), rounds.scores(original), self._task.beats(1, 0))
        if len(collapsed) > 1 or is_clear(rounds.gains(original, best)):
            await self._revoke_promotion(
                best, "measured again, it is worse than the task's own program", step
            )

    def _rounds_with_baseline(self, entry: ScoredCandidate, step: str, on_failure: OnFailure) -> Rounds:
        entries = {self.original: "/original", self.baseline: "/baseline"} | {entry: ""}
        return Rounds(self._task, self._evaluator, entries, self.cases, step, on_failure)

    def _take_scores(self, rounds: Rounds) -> None:
        earlier: list[ScoredCandidate] = []
        for each in rounds.measured:
            each.measurement = rounds.mean(each, earlier).model_copy(update={"has_varied": True})
            earlier.append(each.noted(self._task))

    async def _save_with_baseline(self, entry: ScoredCandidate) -> None:
        records = (each.record for each in dict.fromkeys([self.original, self.baseline, entry]))
        await self._database.transact(candidates.save, *records)

    async def _revoke_promotion(self, entry: ScoredCandidate, why: str, step: str) -> None:
        if entry.record.status == CandidateStatus.BASELINE:  # a copy of an earlier run's promotion
            await self._database.transact(candidates.revoke, entry.record.parent_id, why)
        was_best = entry is self.best
        await self._revoke(entry, why)
        if was_best and self.best is not self.original and not self.best.measurement.is_exact:
            await self._measure_best_again(f"{step}/revoked")  # the baseline's score is from later rounds

    async def _revoke(self, entry: ScoredCandidate, why: str) -> None:
        if entry not in self._leaders:  # another lane was first
            return
        self._leaders.remove(entry)
        if entry.record.status == CandidateStatus.BASELINE:
            self.original.record.rank = 0
        entry.record.status = CandidateStatus.REVOKED
        entry.record.detail = why
        await self._database.transact(candidates.save, self.original.record, entry.record)
        warn("promotion revoked", candidate=entry.record.id, detail=why)

    async def _recheck(self, entry: ScoredCandidate, step: str) -> Measurement:
        seed = entry.measurement.seed
        return await self._evaluator.measure(f"{step}/recheck", entry.program, self.cases, seed)
