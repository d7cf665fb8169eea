"""The research loop: what happens to one candidate, from brief to promotion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import E
from harness.errors import FailClosedError, FailureKind, NoValidAnswerError
from harness.ledger import candidates
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.journal import StepKind
from harness.reports.phrases import describe_gain
from harness.research.evaluation.costly_steps import CostlySteps
from harness.research.evaluation.counterexamples import run_cases
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.scored_candidate import EliminatedError, ScoredCandidate
from harness.research.prompts.briefs import Assignment, Briefs
from harness.research.roles import Roles
from harness.research.search.confirmation import Confirmation
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.proposer import ProposedCandidate, Proposer
from harness.research.search.selection import WorkSelector
from harness.research.task.model import Task
from harness.routing.call import RoleAnswer
from harness.routing.dispatcher import Dispatcher
from harness.runtime.context import RunContext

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
    leaderboard: Leaderboard
    selector: WorkSelector
    proposer: Proposer
    confirmation: Confirmation
    costly: CostlySteps
    run: RunContext

    async def attempt(self, record: Candidate, show: Show) -> None:
        """Returns only if the candidate is promoted. Fills in `record` as it goes.

        Every step that costs anything is in the journal, so to carry a candidate on is to call this again.
        """
        show("choosing")
        step = record.step
        choice = await self.selector.choice_for(record, self.run.journal, step)
        leader = self.leaderboard.ever_led[choice.leader_id]
        await self.run.database.transact(candidates.save, record)
        if leader.record.scorer != self.task.scorer:
            raise EliminatedError(CandidateStatus.SUPERSEDED, "its parent has no score by the changed scorer")

        earlier = replace(record)  # as it stood when the run stopped, if this is a resume
        made = await self.proposer.propose(record, choice, step, show)
        if made.measurement.outcome == "error" and await self.evaluator.is_bad_seed(step, made.measurement):
            again = await self.evaluator.measure(f"{step}/evaluate/again", made.program, choice.cases)
            made = replace(made, measurement=again)
        await self.evaluator.require_valid(
            step, made.measurement, leader.program, choice.cases, CandidateStatus.INVALID
        )
        entry = ScoredCandidate(record, made.program, made.measurement).noted(self.task)
        record.reached = Milestone.VALID
        try:
            entry = await self._challenge(entry, leader, made, choice, earlier, show)
        except EliminatedError as eliminated:
            self.selector.learn(entry, eliminated.fate)
            raise
        self.selector.learn(entry, CandidateStatus.PROMOTED)

    async def _challenge(
        self,
        entry: ScoredCandidate,
        leader: ScoredCandidate,
        made: ProposedCandidate,
        choice: Assignment,
        earlier: Candidate,
        show: Show,
    ) -> ScoredCandidate:
        leaderboard = self.leaderboard
        step = entry.record.step
        links = {"engineer": made.author}
        was_confirmed = earlier.reached >= Milestone.CONFIRMED and earlier.scorer == self.task.scorer
        confirm = partial(self.confirmation.confirm, cases=choice.cases, tried=choice.tried, step=step)
        if not (
            was_confirmed
            or await self.confirmation.is_promising(entry, leader, choice.cases, choice.tried, step)
        ):
            raise EliminatedError(CandidateStatus.NOT_BETTER, entry.measurement.feedback)
        if leaderboard.best is not leader:
            leaderboard.require_better_score(entry, leader)

        show("confirming")
        entry.record.reached = Milestone.BETTER
        entry = await confirm(entry, leader)
        entry.record.reached = Milestone.CONFIRMED
        entry = await leaderboard.require_lead(entry, leader, confirm)
        # A noisy score differs each time, which is no reason to ask the judges again.
        stands = was_confirmed or (earlier.reached >= Milestone.CONFIRMED and not entry.measurement.is_exact)
        judged = await self._score_when_judged(step, earlier.score if stands else entry.score)
        await self.run.database.transact(candidates.save, entry.record)

        show("falsifier")
        baseline = leaderboard.ever_led[choice.baseline_id]
        brief = self.briefs.for_falsifier(entry, leader, baseline, made.envelope, judged)
        challenge = await self._judge(self.roles.falsifier, brief, step, links)
        attack = challenge.envelope
        links["falsifier"] = challenge.link
        runnable = attack.cases if self.task.settings.cases else []
        results = await run_cases(self.evaluator, runnable, entry, (leader, leaderboard.original), step)
        if results.fatal:
            await leaderboard.add_cases(results.fatal, entry, step)
            raise EliminatedError(
                CandidateStatus.KILLED, f"it fails the case {results.fatal[0]!r}. {attack.why}"
            )
        if attack.decision == "kill" and not results.passed:
            raise EliminatedError(CandidateStatus.KILLED, attack.why)
        entry.record.reached = Milestone.SURVIVED
        entry = await leaderboard.require_lead(entry, leader, confirm)

        show("reviewer")
        brief = self.briefs.for_reviewer(brief, attack, results)
        review = (await self._judge(self.roles.reviewer, brief, step, links)).envelope
        if review.decision == "reject":
            raise EliminatedError(CandidateStatus.REJECTED, review.why)
        entry = await leaderboard.require_lead(entry, leader, confirm)

        reason = entry.record.idea
        if self.costly.steps and self.roles.operator:
            show("operator")
            cap = await self.run.gate.tightest_cap()
            brief = self.briefs.for_operator(brief, review, cap.left)
            requisition = (await self._judge(self.roles.operator, brief, step, links)).envelope
            if requisition.decision == "skip":
                raise EliminatedError(
                    CandidateStatus.DENIED, f"the operator would not pay to check it: {requisition.why}"
                )
            reason = requisition.why
        show("costly steps")
        gain = describe_gain(entry.score_beside(leaderboard.best), entry.score)
        verdicts = (
            "the reviewer overruled the falsifier" if attack.decision == "kill" else "both judges passed it"
        )
        await self.costly.clear(entry, choice.cases, step, f"{gain}, and {verdicts}. {reason}")

        entry.record.detail = review.why
        return await leaderboard.promote(entry, leader, choice.cases, step, confirm)

    async def _score_when_judged(self, step: str, score: float | None) -> float:
        """The score that names the judges' question. Noise may move it, and their answers still stand."""

        async def first() -> _JudgedScore:
            return _JudgedScore(value=score or 0)

        return (
            await self.run.journal.step(
                StepKind.JUDGED_SCORE, f"{step}/judged", self.task.scorer, _JudgedScore, first
            )
        ).value

    async def _judge(
        self, judge: Contract[E], brief: Brief, step: str, links: dict[str, Link]
    ) -> RoleAnswer[E]:
        try:
            return await self.dispatcher.ask(judge, brief, f"{step}/{judge.role}", links)
        except FailClosedError as error:
            kinds = {failure.kind for failure in error.failures} - {
                FailureKind.SAME_VENDOR,
                FailureKind.SLOW,
                FailureKind.NOT_SET_UP,
            }
            if kinds == {FailureKind.TOO_LONG}:
                raise NoValidAnswerError(f"too large for the {judge.role}", error.failures) from error
            raise
