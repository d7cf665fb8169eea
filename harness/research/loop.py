"""The research loop: what happens to one candidate, from brief to promotion."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from harness.adapters.base import Link
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes import E
from harness.errors import FailClosedError, NotSetUpError, NoValidAnswerError, PromptTooLongError
from harness.ledger import candidates, notes
from harness.ledger.candidates import Candidate, Fate
from harness.ledger.journal import Journal
from harness.ledger.store import Ledger
from harness.reports.phrases import describe_gain
from harness.research.briefs import Briefs, describe_attempts
from harness.research.costly import CostlySteps
from harness.research.counterexamples import run_cases
from harness.research.edits import BadEditError, apply_edits
from harness.research.evaluation import Evaluator
from harness.research.roles import Roles
from harness.research.standings import EliminatedError, Entry, Standings
from harness.research.task import Program, Task
from harness.routing.call import Answer
from harness.routing.dispatch import Dispatcher
from harness.text import format_score

_CONFIRMATIONS = 2
_RECENT_ATTEMPTS = 8


class Choice(BaseModel):
    """All of a brief that depends on other lanes, stored so that a replay asks the same question."""

    parent_id: str
    baseline_id: str
    attempts: str
    cases: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Loop:
    task: Task
    roles: Roles
    briefs: Briefs
    dispatcher: Dispatcher
    evaluator: Evaluator
    standings: Standings
    costly: CostlySteps
    journal: Journal
    ledger: Ledger

    async def attempt(self, record: Candidate, step: str, turn: int, show: Callable[[str], None]) -> None:
        """Returns only if the candidate is promoted. Fills in `record` as it goes.

        Every step that costs anything is in the journal, so to carry a candidate on is to call this again.
        """
        standings, ask = self.standings, self.dispatcher.ask
        choice = await self.journal.step(f"{step}/choice", (), Choice, self.choose)
        parent = standings.ever_led[choice.parent_id]
        record.parent_id = parent.record.id
        await self._save(record)
        if parent.record.scorer != self.task.scorer:
            raise EliminatedError(Fate.SUPERSEDED, "its parent has no score by the changed scorer")

        show("engineer")
        answer = await ask(self.roles.engineer, self.engineers_brief(choice, turn), f"{step}/engineer")
        proposal, links = answer.envelope, {"engineer": answer.link}
        record.author, record.idea = str(answer.link), proposal.why
        if proposal.decision == "abstain":
            raise EliminatedError(Fate.ABSTAINED, "")
        try:
            program = apply_edits(self.task, parent.program, proposal.edits)
        except BadEditError as error:
            raise EliminatedError(Fate.BAD_EDIT, str(error)) from error
        if not record.commit_id:
            commit = self.ledger.repository.commit(record.id, parent.record.commit_id, program, proposal.why)
            record.commit_id = await commit
            await self._save(record)

        show("evaluating")
        entry = await self._measure(record, program, parent, choice.cases, f"{step}/evaluate", Fate.INVALID)
        standings.require_lead(entry.noted(self.task), parent)

        show("confirming")
        entry = await self._confirm(entry, parent, choice.cases, step)
        standings.require_lead(entry, parent)
        await self._save(record)

        show("falsifier")
        brief = self.briefs.for_falsifier(entry, parent, standings.ever_led[choice.baseline_id], proposal)
        challenge = await self._judge(self.roles.falsifier, brief, step, links)
        attack, links["falsifier"] = challenge.envelope, challenge.link
        runnable = attack.cases if self.task.settings.cases else []
        results = await run_cases(self.evaluator, runnable, entry, (parent, standings.original), step)
        if results.fatal:
            await standings.add_cases(results.fatal, entry, step)
            raise EliminatedError(Fate.KILLED, f"it fails the case {results.fatal[0]!r}. {attack.why}")
        if attack.decision == "kill" and not results.passed:
            raise EliminatedError(Fate.KILLED, attack.why)
        standings.require_lead(entry, parent)

        show("reviewer")
        brief = self.briefs.for_reviewer(brief, attack, results)
        review = (await self._judge(self.roles.reviewer, brief, step, links)).envelope
        if review.decision == "reject":
            raise EliminatedError(Fate.REJECTED, review.why)
        standings.require_lead(entry, parent)

        show("costly steps")
        gain = describe_gain(standings.best.score, entry.score)
        await self.costly.clear(
            entry, choice.cases, step, f"{gain}, and both judges passed it. {proposal.why}"
        )
        record.detail = review.why
        await standings.promote(entry, parent, choice.cases, step)

    async def choose(self) -> Choice:
        lineage = self.standings.baseline.record.lineage
        failed = await self.ledger.database.transact(candidates.recent_failures, lineage, _RECENT_ATTEMPTS)
        return Choice(
            parent_id=self.standings.best.record.id,
            baseline_id=self.standings.baseline.record.id,
            attempts=describe_attempts(failed, self.task.scorer),
            cases=list(self.standings.cases),
            notes=await self.ledger.database.transact(notes.latest, str(self.task.folder)),
        )

    def engineers_brief(self, choice: Choice, turn: int) -> Brief:
        parent, baseline = (self.standings.ever_led[key] for key in (choice.parent_id, choice.baseline_id))
        return self.briefs.for_engineer(parent, baseline, choice.attempts, choice.cases, choice.notes, turn)

    async def _save(self, record: Candidate) -> None:
        await self.ledger.database.transact(candidates.save, record)

    async def _judge(self, judge: Contract[E], brief: Brief, step: str, links: dict[str, Link]) -> Answer[E]:
        try:
            return await self.dispatcher.ask(judge, brief, f"{step}/{judge.role}", links)
        except FailClosedError as error:
            kinds = {failure.kind for failure in error.failures} - {"same_vendor", "slow", NotSetUpError.kind}
            if kinds == {PromptTooLongError.kind}:
                raise NoValidAnswerError(f"too large for the {judge.role}", error.failures) from error
            raise

    async def _confirm(self, entry: Entry, parent: Entry, cases: list[str], step: str) -> Entry:
        """The worst of its measurements is the one that counts."""
        for number in range(1, _CONFIRMATIONS + 1):
            name = f"{step}/confirm/{number}"
            again = await self._measure(entry.record, entry.program, parent, cases, name, Fate.UNCONFIRMED)
            if self.task.beats(entry.score, again.score):
                entry = again.noted(self.task)
            if not self.task.beats(again.score, parent.score):
                raise EliminatedError(Fate.UNCONFIRMED, f"a fresh seed gave {format_score(again.score)}")
        return entry

    async def _measure(
        self,
        record: Candidate,
        program: Program,
        parent: Entry,
        cases: list[str],
        step: str,
        if_invalid: Fate,
    ) -> Entry:
        measurement = await self.evaluator.measure(step, program, cases)
        if measurement.outcome == "invalid":
            raise EliminatedError(if_invalid, measurement.feedback)
        if measurement.outcome == "error":
            # Odd output can trip a scorer. One that fails on the parent too is broken.
            control = await self.evaluator.measure(f"{step}/control", parent.program, cases)
            if control.outcome == "error":
                raise FailClosedError(f"the scorer no longer works: {control.feedback}")
            raise EliminatedError(Fate.SCORER_ERROR, measurement.feedback)
        return Entry(record, program, measurement)
