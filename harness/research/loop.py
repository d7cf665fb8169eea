"""The research loop: what happens to one candidate, from brief to promotion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pydantic import BaseModel

from harness.adapters.base import Link
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes import E
from harness.errors import FailClosedError, NotSetUpError, NoValidAnswerError, PromptTooLongError
from harness.ledger import budgets, candidates
from harness.ledger.candidates import Candidate, Fate, Milestone
from harness.ledger.journal import Journal
from harness.reports.phrases import describe_gain
from harness.research.briefs import Briefs, Choice
from harness.research.choosing import Chooser
from harness.research.confirmation import Confirmation
from harness.research.costly import CostlySteps
from harness.research.counterexamples import run_cases
from harness.research.entry import EliminatedError, Entry
from harness.research.evaluation import Evaluator
from harness.research.proposing import Made, Proposer
from harness.research.roles import Roles
from harness.research.standings import Standings
from harness.research.task import Task
from harness.routing.call import Answer
from harness.routing.dispatch import Dispatcher
from harness.spend.gate import Gate

Show = Callable[[str], None]


class _JudgedScore(BaseModel):
    value: float


@dataclass(frozen=True)
class Loop:
    task: Task
    roles: Roles
    briefs: Briefs
    dispatcher: Dispatcher
    evaluator: Evaluator
    standings: Standings
    chooser: Chooser
    proposer: Proposer
    confirmation: Confirmation
    costly: CostlySteps
    journal: Journal
    gate: Gate

    async def attempt(self, record: Candidate, show: Show) -> None:
        """Returns only if the candidate is promoted. Fills in `record` as it goes.

        Every step that costs anything is in the journal, so to carry a candidate on is to call this again.
        """
        show("choosing")
        step = record.step
        choice = await self.chooser.choice_for(record, self.journal, step)
        leader = self.standings.ever_led[choice.leader_id]
        await self.gate.database.transact(candidates.save, record)
        if leader.record.scorer != self.task.scorer:
            raise EliminatedError(Fate.SUPERSEDED, "its parent has no score by the changed scorer")

        earlier = replace(record)  # as it stood when the run stopped, if this is a resume
        made = await self.proposer.propose(record, choice, step, show)
        if made.measurement.outcome == "error" and await self.evaluator.is_bad_seed(step, made.measurement):
            again = await self.evaluator.measure(f"{step}/evaluate/again", made.program, choice.cases)
            made = replace(made, measurement=again)
        await self.evaluator.require_valid(step, made.measurement, leader.program, choice.cases, Fate.INVALID)
        entry = Entry(record, made.program, made.measurement).noted(self.task)
        record.reached = Milestone.VALID
        try:
            entry = await self._challenge(entry, leader, made, choice, earlier, show)
        except EliminatedError as eliminated:
            self.chooser.learn(entry, eliminated.fate)
            raise
        self.chooser.learn(entry, Fate.PROMOTED)

    async def _challenge(
        self, entry: Entry, leader: Entry, made: Made, choice: Choice, earlier: Candidate, show: Show
    ) -> Entry:
        standings, step, links = self.standings, entry.record.step, {"engineer": made.author}
        was_confirmed = earlier.reached >= Milestone.CONFIRMED and earlier.scorer == self.task.scorer
        confirm = partial(self.confirmation.confirm, cases=choice.cases, tried=choice.tried, step=step)
        if not (
            was_confirmed
            or await self.confirmation.is_promising(entry, leader, choice.cases, choice.tried, step)
        ):
            raise EliminatedError(Fate.NOT_BETTER, entry.measurement.feedback)
        if standings.best is not leader:
            standings.require_better_score(entry, leader)

        show("confirming")
        entry.record.reached = Milestone.BETTER
        entry = await confirm(entry, leader)
        entry.record.reached = Milestone.CONFIRMED
        entry = await standings.require_lead(entry, leader, confirm)
        # A noisy score differs each time, which is no reason to ask the judges again.
        stands = was_confirmed or (earlier.reached >= Milestone.CONFIRMED and not entry.measurement.is_exact)
        judged = await self._score_when_judged(step, earlier.score if stands else entry.score)
        await self.gate.database.transact(candidates.save, entry.record)

        show("falsifier")
        baseline = standings.ever_led[choice.baseline_id]
        brief = self.briefs.for_falsifier(entry, leader, baseline, made.envelope, judged)
        challenge = await self._judge(self.roles.falsifier, brief, step, links)
        attack, links["falsifier"] = challenge.envelope, challenge.link
        runnable = attack.cases if self.task.settings.cases else []
        results = await run_cases(self.evaluator, runnable, entry, (leader, standings.original), step)
        if results.fatal:
            await standings.add_cases(results.fatal, entry, step)
            raise EliminatedError(Fate.KILLED, f"it fails the case {results.fatal[0]!r}. {attack.why}")
        if attack.decision == "kill" and not results.passed:
            raise EliminatedError(Fate.KILLED, attack.why)
        entry.record.reached = Milestone.SURVIVED
        entry = await standings.require_lead(entry, leader, confirm)

        show("reviewer")
        brief = self.briefs.for_reviewer(brief, attack, results)
        review = (await self._judge(self.roles.reviewer, brief, step, links)).envelope
        if review.decision == "reject":
            raise EliminatedError(Fate.REJECTED, review.why)
        entry = await standings.require_lead(entry, leader, confirm)

        reason = entry.record.idea
        if self.costly.steps and self.roles.operator:
            show("operator")
            cap = await self.gate.database.transact(budgets.tightest_cap, self.gate.run_id)
            brief = self.briefs.for_operator(brief, review, cap.left)
            requisition = (await self._judge(self.roles.operator, brief, step, links)).envelope
            if requisition.decision == "skip":
                raise EliminatedError(
                    Fate.DENIED, f"the operator would not pay to check it: {requisition.why}"
                )
            reason = requisition.why
        show("costly steps")
        gain = describe_gain(entry.score_beside(standings.best), entry.score)
        verdicts = (
            "the reviewer overruled the falsifier" if attack.decision == "kill" else "both judges passed it"
        )
        await self.costly.clear(entry, choice.cases, step, f"{gain}, and {verdicts}. {reason}")

        entry.record.detail = review.why
        return await standings.promote(entry, leader, choice.cases, step, confirm)

    async def _score_when_judged(self, step: str, score: float | None) -> float:
        """The score that names the judges' question. Noise may move it, and their answers still stand."""

        async def first() -> _JudgedScore:
            return _JudgedScore(value=score or 0)

        return (await self.journal.step(f"{step}/judged", self.task.scorer, _JudgedScore, first)).value

    async def _judge(self, judge: Contract[E], brief: Brief, step: str, links: dict[str, Link]) -> Answer[E]:
        try:
            return await self.dispatcher.ask(judge, brief, f"{step}/{judge.role}", links)
        except FailClosedError as error:
            kinds = {failure.kind for failure in error.failures} - {"same_vendor", "slow", NotSetUpError.kind}
            if kinds == {PromptTooLongError.kind}:
                raise NoValidAnswerError(f"too large for the {judge.role}", error.failures) from error
            raise
