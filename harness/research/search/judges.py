"""Asking the roles that decide on a confirmed candidate: the falsifier, the reviewer and the operator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT
from harness.contracts.envelopes.research import Attack, Review, SpendRequest
from harness.errors import FailClosedError, FailureKind, NoValidAnswerError
from harness.ledger import notes
from harness.ledger.case_reports import CaseReport
from harness.ledger.journal import StepKind
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.cases import Coverage
from harness.research.prompts.judge_briefs import JudgeBriefs
from harness.research.roles import Roles
from harness.research.search.challenge import Challenge
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.proposer import ProposedCandidate
from harness.research.search.role_calls import RoleCaller
from harness.research.search.try_out import TryOut
from harness.research.task.definition import Task
from harness.routing.answer import RoleAnswer
from harness.runtime.context import RunContext

_LINK_WAS_SKIPPED = {FailureKind.SAME_VENDOR, FailureKind.SLOW, FailureKind.NOT_SET_UP}
_LINK_IS_NO_USE = {FailureKind.UNAVAILABLE, FailureKind.ACCOUNT, FailureKind.TOO_LONG}

_VerdictT = TypeVar("_VerdictT", Attack, Review)


class _JudgedScore(BaseModel):
    value: float


@dataclass(frozen=True, kw_only=True)
class Judgement(Generic[_VerdictT]):
    """A judge's answer, with what the next judge's question is built from."""

    envelope: _VerdictT
    evidence_problems: Mapping[int, str]
    """Why an item of its evidence was not found, by the item's index."""
    brief: Brief
    """What this judge was shown, less the user's notes. The next one is shown that and more."""
    earlier_links: dict[str, Link]
    """By role, the links that the next judge may have to be independent of."""

    @property
    def misquotes(self) -> bool:
        """Whether its evidence has a quotation that was not found."""
        return any(self.envelope.evidence[index].kind == "file" for index in self.evidence_problems)


@dataclass(frozen=True, kw_only=True)
class Judges:
    """Builds each judge's brief and asks it. The loop decides what follows from the answers."""

    task: Task
    run: RunContext
    roles: Roles
    briefs: JudgeBriefs
    caller: RoleCaller
    leaderboard: Leaderboard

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
        coverage: Coverage,
    ) -> Judgement[Attack]:
        brief = self.briefs.for_falsifier(
            challenge.candidate,
            challenge.leader,
            baseline,
            proposal.envelope,
            pinned_score,
            proposal.evidence_problems,
        )
        brief = self.briefs.with_coverage(brief, coverage)
        links = {"engineer": proposal.author} if proposal.author else {}
        answer = await self._ask(
            self.roles.falsifier, self.briefs.with_request_for_cases(brief), challenge, links
        )
        links = {**links, "falsifier": answer.link}
        return Judgement(
            envelope=answer.envelope,
            evidence_problems=answer.evidence_problems,
            brief=brief,
            earlier_links=links,
        )

    async def ask_reviewer(
        self, challenge: Challenge, attack: Judgement[Attack], reports: Sequence[CaseReport]
    ) -> Judgement[Review]:
        brief = self.briefs.for_reviewer(attack.brief, attack.envelope, reports, attack.evidence_problems)
        answer = await self._ask(self.roles.reviewer, brief, challenge, attack.earlier_links)
        return Judgement(
            envelope=answer.envelope,
            evidence_problems=answer.evidence_problems,
            brief=brief,
            earlier_links=attack.earlier_links,
        )

    @property
    def has_operator(self) -> bool:
        return self.roles.operator is not None

    async def ask_operator(self, challenge: Challenge, review: Judgement[Review]) -> SpendRequest | None:
        """Ask whether the candidate is worth the price of the costly steps. None if it is passed over."""
        assert self.roles.operator
        cap = await self.run.gate.tightest_cap()
        brief = self.briefs.for_operator(review.brief, review.envelope, cap.left, review.evidence_problems)
        brief = self._with_notes(brief)
        step = f"{challenge.step}/operator"
        answer = await self.caller.ask_optional(self.roles.operator, brief, step, review.earlier_links)
        return answer.envelope if answer else None

    async def _ask(
        self, judge: Contract[AnswerT], brief: Brief, challenge: Challenge, links: dict[str, Link]
    ) -> RoleAnswer[AnswerT]:
        """Ask one judge. If it gives no verdict, or no link can judge it, only this candidate is dropped."""
        try_out = TryOut(
            evaluator=self.caller.evaluator,
            parent=challenge.leader,
            counterexamples=challenge.cases,
            controls=[challenge.leader, self.leaderboard.original],
        )
        evaluate = partial(try_out.candidate, challenge.candidate.program)
        try:
            return await self.caller.ask(
                judge, self._with_notes(brief), f"{challenge.step}/{judge.role}", links, evaluate=evaluate
            )
        except FailClosedError as error:
            kinds = {failure.kind for failure in error.failures}
            faults = kinds - _LINK_WAS_SKIPPED
            if faults == {FailureKind.TOO_LONG}:
                raise NoValidAnswerError(f"too large for the {judge.role}", error.failures) from error
            if FailureKind.SAME_VENDOR not in kinds or not faults <= _LINK_IS_NO_USE:
                raise
            if challenge.candidate.record.role == REBUILD:  # whose code may be from a run with another table
                message = f"no {judge.role} that works is independent of whoever wrote its code"
            elif self._is_joint(links.get(judge.policy.independent_of or "")):
                message = f"several vendors wrote it, and no {judge.role} is independent of them all"
            else:
                raise
            raise NoValidAnswerError(message, error.failures) from error

    def _with_notes(self, brief: Brief) -> Brief:
        """Add the notes that are in force now, even one that came after the candidate was proposed."""
        return self.briefs.with_notes(brief, self.run.database.read(notes.in_force, str(self.task.folder)))

    def _is_joint(self, author: Link | None) -> bool:
        """Whether an author stands for several links. The table's check covers only each link alone."""
        links = (link for route in self.caller.agent.table.routes.values() for link in route.chain)
        return author is not None and all(link.vendors != author.vendors for link in links)
