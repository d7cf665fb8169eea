"""Taking a snapshot of the search for an assignment, and reading it back as text for the brief.

A snapshot holds ids and keys, so it is small, and gives the same brief after a resume.
"""

import asyncio
from collections.abc import Sequence
from functools import lru_cache

from pydantic import BaseModel

from harness.ledger import candidates, notes, steps
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.journal import StepKind, hash_of, read_latest_result
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.pipeline import SHORT_OF_THRESHOLD
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.limits import SearchLimits
from harness.research.prompts.assignment import Snapshot
from harness.research.prompts.changes import Change, change_between
from harness.research.prompts.material import TaskMaterial
from harness.research.prompts.outcomes import Outcome, describe_attempt, describe_promotion
from harness.research.prompts.search_state import SearchState
from harness.research.search.advisers import Advisers
from harness.runtime.context import RunContext

ATTEMPTS_FOR_PROPOSER = 8
ATTEMPTS_FOR_ADVISER = 20
_PROMOTIONS = 10
_PROMOTIONS_WITH_VERDICTS = 2
_ATTEMPTS_THAT_MAY_SHOW_CODE = 4
_NEAR_MISS_LIMIT = 16_000
_KEY_LENGTH = 12
_CACHE_SIZE = 64
# The steps that may hold a program's first measurement. The first that exists counts.
_STEPS_OF_BASELINE = ("baseline/build", "baseline/kept", "baseline")
_STEPS_OF_CANDIDATE = ("evaluate/again", "repair/evaluate", "evaluate")


class _SharedText(BaseModel):
    lines: list[str]


class Snapshots:
    """Takes and reads the snapshots of one run.

    Briefs in a row show nearly the same candidates, so what has been read of each is kept for a while.
    """

    def __init__(
        self,
        *,
        material: TaskMaterial,
        run: RunContext,
        lineage: str,
        limits: SearchLimits,
        advisers: Advisers,
    ) -> None:
        self._material = material
        self._task = material.task
        self._run = run
        self._database = run.database
        self._lineage = lineage
        self._limits = limits
        self._advisers = advisers
        self._first_measurement = lru_cache(_CACHE_SIZE)(self._read_first_measurement)
        self._attempt = lru_cache(_CACHE_SIZE)(self._read_attempt)
        self._promotion = lru_cache(_CACHE_SIZE)(self._read_promotion)
        self._lines = lru_cache(_CACHE_SIZE)(self._read_lines)
        self._stored_keys: set[str] = set()
        self._near_miss: tuple[str, Change | None] = ("", None)

    async def take(self, attempts: int = ATTEMPTS_FOR_PROPOSER) -> Snapshot:
        """Return the state of the search as it is now, with so many of the latest failures."""
        advisers = self._advisers
        advice_keys = {
            role: await self._store([text]) for role, text in dict(advisers.advice).items() if text
        }
        lessons = advisers.lessons()
        steering = self._database.read(notes.in_force, str(self._task.folder))
        money_left = (await self._run.gate.tightest_cap_as_committed()).left
        failures = self._database.read(candidates.recent_failures, self._lineage, attempts)
        promotions = self._database.read(candidates.promotions, self._lineage, _PROMOTIONS)
        return Snapshot(
            attempt_ids=[record.id for record in failures],
            promotion_ids=[record.id for record in reversed(promotions)],
            advice_keys=advice_keys,
            outdated_advisers=advisers.outdated(),
            lessons_key=await self._store(lessons) if lessons else None,
            notes_key=await self._store(steering) if steering else None,
            money_left=money_left,
            candidates_left=self._candidates_left(money_left),
        )

    async def read(self, snapshot: Snapshot, parent: ScoredCandidate) -> SearchState:
        """Return what a role that works on `parent` is told."""
        with_verdicts = {*snapshot.promotion_ids[-_PROMOTIONS_WITH_VERDICTS:], parent.id}
        return SearchState(
            parents_run=self._first_measurement(parent.id),
            promotions=[self._promotion(name, name in with_verdicts) for name in snapshot.promotion_ids],
            attempts=[self._attempt(name) for name in snapshot.attempt_ids],
            near_miss=await self._near_miss_among(snapshot.attempt_ids, parent),
            advice={role: self._lines(key)[0] for role, key in snapshot.advice_keys.items()},
            outdated_advisers=snapshot.outdated_advisers,
            lessons="\n".join(self._lines(snapshot.lessons_key)),
            notes=self._lines(snapshot.notes_key),
            money_left=snapshot.money_left,
            candidates_left=snapshot.candidates_left,
        )

    def _candidates_left(self, money_left: int) -> int | None:
        """Go by what a candidate has cost so far, judges and advisers included, and by `--generations`."""
        made = self._database.read(candidates.count_proposed, self._run.id)
        spent = self._run.gate.balance().spent
        estimates = [money_left * made // spent] if made and spent else []
        if self._limits.generations:
            estimates.append(self._limits.generations * self._limits.width - made)
        return max(min(estimates), 1) if estimates else None

    async def _store(self, lines: Sequence[str]) -> str:
        """Journal a text, unless this run has done so already, and return its key."""
        key = hash_of(lines)[:_KEY_LENGTH]

        async def text() -> _SharedText:
            return _SharedText(lines=list(lines))

        if key not in self._stored_keys:
            await self._run.journal.step(StepKind.SHARED_TEXT, f"text/{key}", (), _SharedText, text)
            self._stored_keys.add(key)
        return key

    def _read_lines(self, key: str | None) -> list[str]:
        if key is None:
            return []
        stored = self._database.read(read_latest_result, self._run.id, f"text/{key}")
        return _SharedText.model_validate_json(str(stored)).lines

    def _read_record(self, candidate_id: str) -> Candidate:
        record = self._database.read(candidates.find, candidate_id)
        assert record
        return record

    def _read_attempt(self, candidate_id: str) -> str:
        return describe_attempt(self._task, self._outcome_of(self._read_record(candidate_id)))

    def _read_promotion(self, candidate_id: str, with_verdicts: bool) -> str:
        outcome = self._outcome_of(self._read_record(candidate_id))
        return describe_promotion(self._task, outcome, with_verdicts=with_verdicts)

    def _outcome_of(self, record: Candidate) -> Outcome:
        was_judged = record.reached >= Milestone.CONFIRMED
        answers = self._database.read(steps.answers_by_role, record.run_id, record.step) if was_judged else {}
        return Outcome(record=record, measurement=self._first_measurement(record.id), answers=answers)

    def _read_first_measurement(self, candidate_id: str) -> Measurement | None:
        """Read it from the journal, for the output. An earlier scorer's may quote what is hidden now."""
        record = self._read_record(candidate_id)
        if record.lane is None and record.parent_id:  # a baseline that copies an earlier run's best
            return self._first_measurement(record.parent_id)
        is_current = record.scorer == self._task.scorer if record.scorer else record.run_id == self._run.id
        if not (is_current and record.commit_id):
            return None
        names = (
            [f"{record.step}/{name}" for name in _STEPS_OF_CANDIDATE] if record.lane else _STEPS_OF_BASELINE
        )
        for name in names:
            if stored := self._database.read(read_latest_result, record.run_id, name):
                return Measurement.model_validate_json(stored)
        return None

    async def _near_miss_among(self, attempt_ids: Sequence[str], parent: ScoredCandidate) -> Change | None:
        """Return the change of the last invalid child of `parent`, if that is recent."""
        records = map(self._read_record, reversed(attempt_ids[-_ATTEMPTS_THAT_MAY_SHOW_CODE:]))
        record = next((each for each in records if _is_near_miss(each, parent)), None)
        if record is None:
            return None
        if self._near_miss[0] != record.id:
            self._near_miss = (record.id, await self._read_change(record, parent))
        return self._near_miss[1]

    async def _read_change(self, record: Candidate, parent: ScoredCandidate) -> Change:
        read = self._run.ledger.repository.read
        program = await asyncio.to_thread(read, str(record.commit_id), self._task.may_edit, parent.program)
        shown = self._material.file_selector.program_files(parent.code).shown
        return change_between(parent.code, program, missing=program, shown=shown).clipped(_NEAR_MISS_LIMIT)


def _is_near_miss(record: Candidate, parent: ScoredCandidate) -> bool:
    has_fault = record.status == CandidateStatus.INVALID and not record.detail.endswith(SHORT_OF_THRESHOLD)
    return has_fault and record.parent_id == parent.id
