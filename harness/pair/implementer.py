"""`Implementer`: one implementer's rounds of work on a plan."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.adapters.messages import StoredFile
from harness.agent.loop import UnfinishedWorkError
from harness.contracts.edits import BadEditError, apply_edit
from harness.contracts.envelopes.base import MAX_ERROR_CHARACTERS
from harness.contracts.envelopes.pair import Implementation, ImplementationReview
from harness.errors import MalformedError
from harness.events.stream import warn
from harness.files import Files
from harness.ledger.journal import StepKind, read_latest_result
from harness.pair import prompts
from harness.pair.change import Change
from harness.pair.check_comparison import compare_checks
from harness.pair.context import PairContext
from harness.routing.answer import RoleAnswer
from harness.text import one_line
from harness.workspace.changes import IgnoredChanges
from harness.workspace.check_result import CheckResult


class _UnfinishedRound(BaseModel):
    """The work of a call that ran out of turns or dollars. The journal stores it."""

    why: str
    link: Link
    changes: dict[str, StoredFile | None]


@dataclass(kw_only=True)
class Implementer:
    """Asks one role to carry out a plan, round by round, and keeps its change and its feedback."""

    context: PairContext
    role: str
    label: str
    """The name of its steps in the journal, and of its version of the files in the ledger."""
    plan: str
    checks_before: Sequence[CheckResult]

    change: Change = field(init=False)
    last_link: Link | None = field(init=False, default=None)
    """The link that gave its latest answer."""
    _feedback: list[str] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self.change = Change(files=self.context.start_files)

    async def run_round(self, round_number: int) -> Change:
        """Ask for edits, make them, store the files and run the checks. Returns the change so far."""
        step = f"{self.label}/{round_number}"
        answer = await self._work(step)
        self.last_link = answer.link
        if isinstance(answer, _UnfinishedRound):
            return await self._keep_unfinished(round_number, answer)
        claim = answer.envelope
        files = self._apply_edits(claim, visible=self.change.files)
        patch = await self.context.save_version(self.label, files)
        if claim.decision == "blocked":
            results = self.checks_before
        else:
            results = await self.context.run_checks(step, files)
        self.change = Change(
            files=files,
            patch=patch,
            claim=claim,
            checks=compare_checks(before=self.checks_before, after=results),
            not_taken=self._still_not_taken(answer, files),
        )
        return self.change

    def report_failed_checks(self, round_number: int) -> None:
        """Put the checks that hold the change back into the next round's prompt."""
        self._feedback.append(prompts.feedback_from_checks(round_number, self.change))

    def report_review(self, round_number: int, review: ImplementationReview) -> None:
        """Put a review that did not accept the change into the next round's prompt."""
        self._feedback.append(prompts.feedback_from_review(round_number, review))

    async def _work(self, step: str) -> RoleAnswer[Implementation] | _UnfinishedRound:
        """Ask the role. A round that was unfinished stays so after a resume, as later rounds build on it."""
        run = self.context.run
        name = f"{step}/unfinished"
        if stored := run.database.read(read_latest_result, run.id, name):
            return _UnfinishedRound.model_validate_json(stored)
        try:
            return await self._ask(step)
        except UnfinishedWorkError as error:
            unfinished = _UnfinishedRound(why=str(error), link=error.author, changes=error.changes)
        warn("a round is unfinished", detail=unfinished.why)

        async def record() -> _UnfinishedRound:
            return unfinished

        return await run.journal.step(StepKind.SNAPSHOT, name, (), _UnfinishedRound, record)

    async def _keep_unfinished(self, round_number: int, unfinished: _UnfinishedRound) -> Change:
        """Store the work so far, for the next round or `harness apply` to go on from."""
        files = dict(self.change.files)
        for name, file in unfinished.changes.items():
            if file is None:
                del files[name]
            elif not self.context.is_withheld(name):
                files[name] = replace(files.get(name, file), content=file.content)
        patch = await self.context.save_version(self.label, files)
        self.change = Change(
            files=files, patch=patch, not_taken=self.change.not_taken, why_unfinished=unfinished.why
        )
        self._feedback.append(prompts.feedback_when_unfinished(round_number, unfinished.why))
        return self.change

    async def _ask(self, step: str) -> RoleAnswer[Implementation]:
        prompt = prompts.implementer(
            self.plan, checks_before=self.checks_before, patch=self.change.patch, feedback=self._feedback
        )
        return await self.context.ask(
            self.role,
            Implementation,
            step=f"{step}/implementer",
            prompt=prompt,
            follow_up=self._feedback[-1] if self._feedback else "",
            files=self.change.files,
            validate=self._apply_edits,
        )

    def _apply_edits(self, claim: Implementation, visible: Collection[str]) -> Files:
        """Return the files with the claim's deletions and edits made. `visible` are those its author saw."""
        files = self.change.files
        edited = {name: file for name, file in files.items() if name not in claim.deleted}
        try:
            for name in claim.deleted:
                if name not in files:
                    raise BadEditError(f"{name!r} cannot be deleted, as there is no such file")
            for edit in claim.edits:
                apply_edit(edited, edit, partial(self._may_edit, visible=visible))
        except BadEditError as error:
            raise MalformedError(f"edits: {one_line(str(error), MAX_ERROR_CHARACTERS)}") from error
        return edited

    def _may_edit(self, name: str, *, visible: Collection[str]) -> bool:
        """Whether a file may be written. Raises `BadEditError` where there is a reason to give the model."""
        if self.context.is_withheld(name):
            raise BadEditError(f"{name!r} exists, but is withheld, and cannot be changed")
        file = self.change.files.get(name)
        if file is None:
            return name in self.context.start_files or self.context.may_create(name)
        if file.is_link:
            raise BadEditError(f"{name!r} is a link: edit the file that it leads to")
        if name not in visible:
            raise BadEditError(f"{name!r} was not shown, so only a link with tools can edit it")
        return True

    def _still_not_taken(self, answer: RoleAnswer[Implementation], files: Files) -> IgnoredChanges:
        """What an agent did in any round that is not in `files`, less what has since been made good."""
        edited = {edit.path for edit in answer.envelope.edits}
        # An edit of text replaces an earlier binary file or link, but does not change a mode.
        not_taken = {
            path: kind for path, kind in self.change.not_taken.items() if kind == "mode" or path not in edited
        }
        not_taken.update(answer.not_taken)
        # A new file that starts with #! is made executable when it is written to the user's repository.
        new_files = files.keys() - self.context.start_files
        new_scripts = {path for path in new_files if files[path].content.startswith(b"#!")}
        return {path: not_taken[path] for path in sorted(not_taken.keys() - new_scripts)}
