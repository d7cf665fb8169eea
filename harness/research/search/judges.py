"""Asking the roles that decide on a confirmed candidate: the falsifier, the reviewer and the operator."""

from dataclasses import dataclass
from typing import Generic

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT
from harness.contracts.envelopes.research import Attack, Review, SpendRequest
from harness.errors import FailClosedError, FailureKind, NoValidAnswerError, PassedOverError
from harness.ledger.journal import StepKind
from harness.research.evaluation.counterexamples import CaseResults
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.briefs import BriefBuilder
from harness.research.roles import Roles
from harness.research.search.challenge import Challenge
from harness.research.search.proposer import ProposedCandidate
from harness.research.task.definition import Task
from harness.routing.answer import RoleAnswer
from harness.routing.dispatcher import Dispatcher
from harness.runtime.context import RunContext

_LINK_WAS_SKIPPED = {FailureKind.SAME_VENDOR, FailureKind.SLOW, FailureKind.NOT_SET_UP}


class _JudgedScore(BaseModel):
    value: float


@dataclass(frozen=True, kw_only=True)
class Judgement(Generic[AnswerT]):
    """A judge's answer, with what the next judge's question is built from."""

    envelope: AnswerT
    brief: Brief
    """What this judge was shown. The next one is shown that and more."""
    earlier_links: dict[str, Link]
    """By role, the links that the next judge may have to be independent of."""


@dataclass(frozen=True, kw_only=True)
class Judges:
    """Builds each judge's brief and asks it. The loop decides what follows from the answers."""

    task: Task
    run: RunContext
    roles: Roles
    briefs: BriefBuilder
    dispatcher: Dispatcher

    async def pin_score(self, step: str, score: float | None) -> float:
        """Journal the score that identifies the judges' question, and return the first that was journalled.

        Noise may move a candidate's score before a resume, and the judges' answers should still stand.
        """

        async def first_score() -> _JudgedScore:
            return _JudgedScore(value=score or 0)

        pinned = await self.run.journal.step(
            StepKind.JUDGED_SCORE, f"{step}/judged", self.task.scorer, _JudgedScore, first_score
        )
        return pinned.value

    async def ask_falsifier(
        self,
        challenge: Challenge,
        *,
        proposal: ProposedCandidate,
        baseline: ScoredCandidate,
        pinned_score: float,
    ) -> Judgement[Attack]:
        brief = self.briefs.for_falsifier(
            challenge.candidate, challenge.leader, baseline, proposal.envelope, pinned_score
        )
        links = {"engineer": proposal.author}
        answer = await self._ask(self.roles.falsifier, brief, challenge.step, links)
        links = {**links, "falsifier": answer.link}
        return Judgement(envelope=answer.envelope, brief=brief, earlier_links=links)

    async def ask_reviewer(
        self, challenge: Challenge, attack: Judgement[Attack], results: CaseResults
    ) -> Judgement[Review]:
        brief = self.briefs.for_reviewer(attack.brief, attack.envelope, results)
        answer = await self._ask(self.roles.reviewer, brief, challenge.step, attack.earlier_links)
        return Judgement(envelope=answer.envelope, brief=brief, earlier_links=attack.earlier_links)

    @property
    def has_operator(self) -> bool:
        return self.roles.operator is not None

    async def ask_operator(self, challenge: Challenge, review: Judgement[Review]) -> SpendRequest | None:
        """Ask whether the candidate is worth the price of the costly steps. None if it is passed over."""
        assert self.roles.operator
        cap = await self.run.gate.tightest_cap()
        brief = self.briefs.for_operator(review.brief, review.envelope, cap.left)
        try:
            answer = await self._ask(self.roles.operator, brief, challenge.step, review.earlier_links)
        except PassedOverError:
            return None
        return answer.envelope

    async def _ask(
        self, judge: Contract[AnswerT], brief: Brief, step: str, links: dict[str, Link]
    ) -> RoleAnswer[AnswerT]:
        """Ask one judge. If the brief is too long for its every link, only this candidate is dropped."""
        try:
            return await self.dispatcher.ask(judge, brief, f"{step}/{judge.role}", links)
        except FailClosedError as error:
            kinds = {failure.kind for failure in error.failures} - _LINK_WAS_SKIPPED
            if kinds == {FailureKind.TOO_LONG}:
                raise NoValidAnswerError(f"too large for the {judge.role}", error.failures) from error
            raise
