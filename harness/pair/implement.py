"""Carrying out a plan on a copy: implement, check, review and fix, in bounded rounds."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from harness.aio import uninterrupted
from harness.contracts.edits import BadEditError, apply_edit, diff
from harness.contracts.envelopes.pair import Implementation, ImplementationReview
from harness.errors import FailClosedError, MalformedError
from harness.files import Files, changed_names, write_files
from harness.pair.briefs import (
    checks_section,
    diff_section,
    said,
    section,
    unexcused_section,
    unseen_section,
    why_unexcused,
)
from harness.pair.checks import CheckResult
from harness.pair.context import PairContext
from harness.pair.delivery import RESULT, put_in_place
from harness.text import counted, one_line
from harness.workspace.copy import IgnoredChanges, describe_not_taken


@dataclass
class Change:
    """One implementer's work so far."""

    bench: PairContext
    role: str
    name: str
    plan: str
    before: Sequence[CheckResult]
    files: Files
    patch: str = ""
    checks: Sequence[CheckResult] = ()
    claim: Implementation | None = None
    not_taken: IgnoredChanges = field(default_factory=dict)
    history: list[str] = field(default_factory=list)

    @property
    def findings(self) -> str:
        """What the harness itself has to say of the work."""
        dropped = section(
            "Done by the implementer, but not in the change: only text is taken",
            describe_not_taken(self.not_taken),
        )
        return (
            checks_section(self.checks, self.before) + unexcused_section(self.checks, self.before) + dropped
        )

    @property
    def fails_a_check(self) -> bool:
        pairs = zip(self.checks, self.before, strict=True)
        return any(now.fault and not now.is_excused_by(then) for now, then in pairs)

    async def take_turn(self, number: int) -> None:
        bench = self.bench
        step = f"{self.name}/{number}"
        text = f"# The plan to carry out\n\n{self.plan}\n\n" + checks_section(self.before, self.before)
        if self.history:
            text += diff_section("The edits that are already in the files", self.patch) + "".join(
                self.history
            )
        validate = partial(self._edited, self.files)
        self.claim = await bench.ask(
            self.role, f"{step}/implementer", text, self.files, "".join(self.history[-1:]), validate
        )
        assert self.claim
        self.files = self._edited(self.files, self.claim, self.files)
        self._note_what_is_not_taken(self.claim)
        self.patch = await bench.keep(self.name, self.files)
        self.checks = self.before if self.claim.decision == "blocked" else await bench.check(step, self.files)

    def send_back(self, number: int, feedback: str) -> None:
        self.history.append(
            f"# After round {number}\n\nYour edits are in the files. Mend what follows.\n\n{feedback}"
        )

    def as_json(self) -> dict[str, object]:
        checks = [_check_as_json(now, then) for now, then in zip(self.checks, self.before, strict=False)]
        claim = self.claim and self.claim.model_dump(exclude={"edits", "deleted"})
        changed = changed_names(self.bench.files, self.files)
        return {"changed": changed, "not_taken": self.not_taken, "checks": checks, "claim": claim}

    def _note_what_is_not_taken(self, claim: Implementation) -> None:
        edited = {edit.path for edit in claim.edits}
        standing = {path: why for path, why in self.not_taken.items() if why == "mode" or path not in edited}
        standing |= self.bench.last_answer[self.role].not_taken
        new_scripts = {
            path
            for path in self.files.keys() - self.bench.files
            if self.files[path].content.startswith(b"#!")
        }
        self.not_taken = {path: standing[path] for path in sorted(standing.keys() - new_scripts)}

    def _edited(self, files: Files, claim: Implementation, seen: Collection[str]) -> Files:
        def may_edit(name: str) -> bool:
            if name in self.bench.withheld:
                raise BadEditError(f"{name!r} exists, but is withheld, and cannot be changed")
            if name in files and files[name].is_link:
                raise BadEditError(f"{name!r} is a link: edit the file that it leads to")
            if name in files and name not in seen:
                raise BadEditError(f"{name!r} was not shown, so only a link with tools can edit it")
            return name in files or name in self.bench.files or self.bench.tree.may_create(name)

        edited = {name: file for name, file in files.items() if name not in claim.deleted}
        try:
            if unknown := [name for name in claim.deleted if name not in files]:
                raise BadEditError(f"{unknown[0]!r} cannot be deleted, as there is no such file")
            for edit in claim.edits:
                apply_edit(edited, edit, may_edit)
        except BadEditError as error:
            raise MalformedError(f"edits: {one_line(str(error), 1000)}") from error
        return edited


def _check_as_json(now: CheckResult, before: CheckResult) -> dict[str, object]:
    excused = now.is_excused_by(before)
    why = why_unexcused(now, before) if now.fault and before.fault and not excused else None
    return now.model_dump() | {
        "failed_before": bool(before.fault),
        "excused": excused,
        "why_not_excused": why,
    }


async def implement(bench: PairContext, plan: str, before: Sequence[CheckResult]) -> None:
    change = Change(bench, "implementer", RESULT, plan, before, bench.files)
    bench.result |= {"verdict": "unfinished", "review": None, "applied": False}
    reviews = ""
    reviewed = bench.files
    for number in range(1, bench.request.rounds + 1):
        await change.take_turn(number)
        bench.result |= change.as_json()
        assert change.claim
        if change.claim.decision == "blocked":
            raise FailClosedError(f"the implementer is blocked: {change.claim.why}")
        if change.fails_a_check:
            bench.result["verdict"] = "fails_a_check"
            change.send_back(number, change.findings)
            continue
        news = said("The implementer's claim", change.claim) + change.findings
        follow_up = diff_section("What has changed since your review", diff(reviewed, change.files)) + news
        review = await _review(bench, number, plan, change.patch, reviews + news, change.files, follow_up)
        if review.decision == "acceptable":
            return await _deliver(bench, change.files)
        change.send_back(number, feedback := said(f"The review of round {number}", review))
        reviews = reviews + feedback
        reviewed = change.files
    raise FailClosedError(
        f"the change was not accepted in {counted(bench.request.rounds, 'round')}, so it was not applied"
    )


async def review_what_is_there(bench: PairContext, plan: str) -> None:
    results = await bench.check("review", bench.files)
    bench.result |= {"changed": bench.start.dirty, "checks": [found.model_dump() for found in results]}
    unknown = [found.model_copy(update={"fault": None}) for found in results]
    await _review(
        bench,
        1,
        plan,
        bench.start.patch,
        unseen_section(bench.start.unseen) + checks_section(results, unknown),
        bench.files,
        None,
    )
    if any(found.fault for found in results):
        bench.result["verdict"] = "fails_a_check"


async def _review(
    bench: PairContext, number: int, plan: str, patch: str, more: str, files: Files, follow_up: str | None
) -> ImplementationReview:
    text = section("The plan", plan) + diff_section("The change", patch) + more
    if not bench.request.review_only:
        text += section(
            "Files that the user had changed before, which is not in the diff",
            "\n".join(bench.start.dirty[:200]),
        )
    role = "implementation-reviewer"
    review: ImplementationReview = await bench.ask(role, f"{RESULT}/{number}/{role}", text, files, follow_up)
    bench.result |= {"verdict": review.decision, "review": review.model_dump()}
    return review


async def _deliver(bench: PairContext, files: Files) -> None:
    if bench.request.isolated:
        folder = bench.run.ledger.run_folder(bench.run.id) / "tree"
        await uninterrupted(asyncio.to_thread(write_files, folder, files))
        bench.result["tree"] = str(folder)
    else:
        await uninterrupted(put_in_place(bench.run.ledger, bench.run.id, bench.tree, files))
        bench.result["applied"] = True
