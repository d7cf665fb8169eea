"""The tournament workflow: several implementers carry out one plan, and a reviewer ranks their changes.

An entry that fails the checks is eliminated. The reviewer knows the others only by their labels: A, B, C.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from string import ascii_uppercase

from harness.contracts.envelopes.pair import Ranking
from harness.errors import FailClosedError, MalformedError, NoValidAnswerError
from harness.files import changed_names
from harness.pair import prompts
from harness.pair.change import Change
from harness.pair.context import PairContext
from harness.pair.implementer import Implementer
from harness.pair.result import ComparedCheck, TournamentEntry
from harness.runtime.delivery import RESULT
from harness.text import digest
from harness.workspace.check_result import CheckResult

MIN_ENTRANTS = 2
MAX_ENTRANTS = 8


async def run_tournament(context: PairContext, plan: str) -> None:
    """Run a tournament, and store the winner's files. The user's own files are not changed."""
    checks_before = await context.run_checks_before_change()
    entrants = _label_entrants(context, plan, checks_before)
    entries = await _run_entrants(entrants)
    context.result.verdict = "no_winner"
    context.result.entries = list(entries.values())

    finalists = {entrant.label: entrant.change for entrant in entrants if not entries[entrant.label].reason}
    if not finalists:
        raise FailClosedError("no entry made a change that passes the checks")
    ranking = await _rank(context, plan, finalists)
    context.result.entries = _in_ranked_order(entries, ranking)
    if ranking.decision == "none_acceptable":
        raise FailClosedError(f"no entry is acceptable: {ranking.why}")

    winner = ranking.ranking[0].label
    await context.save_version(RESULT, finalists[winner].files)
    context.result.verdict = "ranked"
    context.result.winner = winner


def _label_entrants(
    context: PairContext, plan: str, checks_before: Sequence[CheckResult]
) -> list[Implementer]:
    """Give each implementer a letter, in an order that hides who is who and that a resume finds again."""
    roles = [role for role in context.contracts if role.startswith("implementer/")]
    roles.sort(key=lambda role: digest(context.run.id + role))
    return [
        Implementer(context=context, role=role, label=label, plan=plan, checks_before=checks_before)
        for label, role in zip(ascii_uppercase, roles, strict=False)
    ]


async def _run_entrants(entrants: Sequence[Implementer]) -> dict[str, TournamentEntry]:
    """Let all the entrants work at once, and return their entries by label."""
    # One failure does not cancel the rest, so that each keeps what it paid for.
    outcomes = await asyncio.gather(*map(_compete, entrants), return_exceptions=True)
    entries = {}
    for entrant, outcome in zip(entrants, outcomes, strict=True):
        if isinstance(outcome, BaseException):
            raise outcome
        entries[entrant.label] = _entry_of(entrant, why_eliminated=outcome)
    return entries


async def _compete(entrant: Implementer) -> str | None:
    """Run rounds until the entrant's change passes the checks. Returns why it is eliminated, if it is."""
    for round_number in entrant.context.round_numbers:
        try:
            change = await entrant.run_round(round_number)
        except NoValidAnswerError as error:
            return str(error)
        if change.why_blocked:
            return f"it is blocked: {change.why_blocked}"
        if change.why_unfinished:
            continue
        if not change.fails_a_check:
            return None if change.patch else "it changed nothing"
        entrant.report_failed_checks(round_number)
    return entrant.change.why_unfinished or "it fails a check"


def _entry_of(entrant: Implementer, *, why_eliminated: str | None) -> TournamentEntry:
    context = entrant.context
    change = entrant.change
    first_link = context.request.chains[entrant.role][0].link
    return TournamentEntry(
        label=entrant.label,
        link=str(entrant.last_link or first_link),
        place=None,
        reason=why_eliminated,
        changed=changed_names(context.start_files, change.files),
        not_taken=change.not_taken,
        checks=[ComparedCheck.of(check) for check in change.checks],
        claim=change.claim,
    )


async def _rank(context: PairContext, plan: str, finalists: Mapping[str, Change]) -> Ranking:
    def require_each_label_once(ranking: Ranking, _visible: Collection[str]) -> None:
        if sorted(place.label for place in ranking.ranking) != list(finalists):
            raise MalformedError(f"ranking: give each of {', '.join(finalists)} once")

    answer = await context.ask(
        "tournament-reviewer",
        Ranking,
        step="ranking",
        prompt=prompts.tournament_reviewer(plan, finalists),
        validate=require_each_label_once,
    )
    return answer.envelope


def _in_ranked_order(entries: Mapping[str, TournamentEntry], ranking: Ranking) -> list[TournamentEntry]:
    """The ranked entries, best first and each with its place, and then those that were eliminated."""
    unranked = dict(entries)
    ranked = []
    for number, place in enumerate(ranking.ranking, 1):
        entry = unranked.pop(place.label)
        ranked.append(entry.model_copy(update={"place": number, "reason": place.reason}))
    return [*ranked, *unranked.values()]
