"""`$HARNESS_HISTORY`: a folder of the task's earlier candidates, for roles to search.

| File | Holds |
|---|---|
| `index.md` | A line for each promotion, and for each of the latest candidates |
| `ID/summary.md`, `ID/change.diff` | For each of those: idea, scores, feedback and verdicts, and the diff |
| `all.txt` | A line for every candidate |

It is brought up to date only when a role looks, from what is new in the ledger since the last look.
"""

import asyncio
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from harness.aio import uninterrupted
from harness.ledger import candidates, steps
from harness.ledger.accounts import RunMode
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.steps import StoredAnswer
from harness.research.evaluation.measurement import Measurement
from harness.research.prompts.rendering import render_prompt
from harness.research.prompts.withholding import (
    shown_detail,
    shown_feedback,
    shown_metrics,
    shown_output,
    shown_verdicts,
)
from harness.research.task.definition import Task
from harness.runtime.context import RunContext
from harness.sandbox.scratch import remove
from harness.text import clean_text, clip, format_score, one_line

_LATEST = 150
_PROMOTIONS = 100
_ROWS_AT_ONCE = 2000
_IDEA_IN_LINE = 200
_DIFF_LIMIT = 200_000


@dataclass(frozen=True)
class _Entry:
    """A candidate, with what its folder needs from the database."""

    record: Candidate
    parent: Candidate | None
    verdicts: list[StoredAnswer]
    log: str


class History:
    """Keeps the folder for one run. Candidates of earlier runs on the same task are in it too."""

    def __init__(self, folder: Path, *, task: Task, mode: RunMode, run: RunContext) -> None:
        self.folder = folder
        self._task = task
        self._mode = mode
        self._run = run
        self._lock = asyncio.Lock()
        self._last_row = 0
        self._under_way: list[str] = []
        self._latest: deque[str] = deque(maxlen=_LATEST)
        self._promotions: deque[str] = deque(maxlen=_PROMOTIONS)
        self._written: dict[str, CandidateStatus] = {}

    async def update(self) -> None:
        """Add the candidates that have ended, and remove the folders of the oldest."""
        async with self._lock:
            await self._list_new_candidates()
            listed = {name: self._find(name) for name in (*self._promotions, *self._latest)}
            changed = [record for record in listed.values() if self._written.get(record.id) != record.status]
            entries = [self._entry_of(record) for record in changed]
            await uninterrupted(asyncio.to_thread(self._write, listed, entries))

    async def _list_new_candidates(self) -> None:
        earlier, self._under_way = self._under_way, []
        self._add([self._find(name) for name in earlier])
        read = self._run.database.read
        task_name = str(self._task.folder)
        while rows := read(candidates.of_task, self._mode, task_name, self._last_row, _ROWS_AT_ONCE):
            self._last_row = max(rows)
            self._add(list(rows.values()))
            await asyncio.sleep(0)  # the first look at a long history should not hold up other lanes

    def _add(self, records: list[Candidate]) -> None:
        lines = []
        for record in records:
            if record.ended_at is None:
                if record.run_id == self._run.id and record.lane:
                    self._under_way.append(record.id)
            elif record.lane:
                lines.append(self._line_of(record) + "\n")
                self._latest.append(record.id)
                if record.status == CandidateStatus.PROMOTED:
                    self._promotions.append(record.id)
        with (self.folder / "all.txt").open("a", encoding="utf-8") as file:
            file.writelines(lines)

    def _find(self, candidate_id: str) -> Candidate:
        record = self._run.database.read(candidates.find, candidate_id)
        assert record
        return record

    def _entry_of(self, record: Candidate) -> _Entry:
        answers = self._run.database.read(steps.answers_by_role, record.run_id, record.step)
        parent = self._find(record.parent_id) if record.parent_id else None
        log = self._run.database.read(candidates.log_of, record)
        return _Entry(record, parent, shown_verdicts(self._task, answers), log)

    def _write(self, listed: dict[str, Candidate], entries: list[_Entry]) -> None:
        for entry in entries:
            folder = self.folder / entry.record.id
            folder.mkdir(exist_ok=True)
            _replace_text(folder / "summary.md", self._summary_of(entry))
            if diff := self._diff_of(entry):
                _replace_text(folder / "change.diff", diff)
            self._written[entry.record.id] = entry.record.status
        index = render_prompt(
            "history/index.j2",
            promotions=[self._line_of(listed[name]) for name in reversed(self._promotions)],
            latest=[self._line_of(listed[name]) for name in reversed(self._latest)],
        )
        _replace_text(self.folder / "index.md", index)
        for name in self._written.keys() - listed.keys():
            remove(self.folder / name)
            del self._written[name]

    def _line_of(self, record: Candidate) -> str:
        idea = one_line(record.idea[: 2 * _IDEA_IN_LINE], _IDEA_IN_LINE)
        return f"{record.id} | {record.status} | {self._score_of(record)} | {idea}"

    def _score_of(self, record: Candidate) -> str:
        if record.score is None:
            return "no score"
        return format_score(record.score) + (
            "" if record.scorer == self._task.scorer else " (another scorer)"
        )

    def _summary_of(self, entry: _Entry) -> str:
        record = entry.record
        measurement = Measurement.model_validate_json(record.measurement) if record.measurement else None
        if measurement:
            measurement.log = entry.log
        return render_prompt(
            "history/summary.j2",
            record=record,
            score=self._score_of(record),
            parent_score=entry.parent and self._score_of(entry.parent),
            detail=shown_detail(self._task, record),
            metrics=shown_metrics(self._task, measurement) if measurement else {},
            feedback=measurement and shown_feedback(self._task, measurement),
            output=measurement
            and record.scorer == self._task.scorer
            and shown_output(self._task, measurement),
            verdicts=entry.verdicts,
        )

    def _diff_of(self, entry: _Entry) -> str:
        before = entry.parent and entry.parent.commit_id
        after = entry.record.commit_id
        if not (before and after):
            return ""
        repository = self._run.ledger.repository
        # A file that was editable under another scorer may have been hidden since.
        is_current = entry.record.scorer == self._task.scorer
        if not (is_current or all(map(self._task.is_part_of_program, repository.changed(before, after)))):
            return ""
        return clip(repository.diff(before, after), _DIFF_LIMIT)


def _replace_text(path: Path, text: str) -> None:
    """Write a file in one step, since another role may be reading it."""
    draft = path.with_name(".draft")
    draft.write_text(clean_text(text), encoding="utf-8")
    draft.replace(path)
