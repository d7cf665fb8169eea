"""Several implementers on one plan. The checks sort them out, and a reviewer ranks the rest unnamed."""

import asyncio
from collections.abc import Collection
from string import ascii_uppercase

from harness.contracts.envelopes.pair import Ranking
from harness.errors import FailClosedError, MalformedError, NoValidAnswerError
from harness.pair.briefs import diff_section, section
from harness.pair.context import PairContext
from harness.pair.delivery import RESULT
from harness.pair.implement import Change
from harness.text import digest

MOST_ENTRANTS = 8


async def hold_tournament(bench: PairContext, plan: str) -> None:
    before = await bench.check_before()
    # In an order that says nothing of who is who, and that a resume finds again.
    roles = sorted(
        (r for r in bench.contracts if r.startswith("implementer/")),
        key=lambda r: digest(bench.run.id + r),
    )
    changes = [
        Change(bench, role, label, plan, before, bench.files)
        for label, role in zip(ascii_uppercase, roles, strict=False)
    ]
    # One failure does not cancel the rest, so that each keeps what it paid for.
    outs = await asyncio.gather(*map(_compete, changes), return_exceptions=True)
    if failure := next((out for out in outs if isinstance(out, BaseException)), None):
        raise failure
    entries = {
        e.name: {
            "label": e.name,
            "link": str(bench.last_answer.get(e.role, bench.request.chains[e.role][0]).link),
            "place": None,
            "reason": out,
            **e.as_json(),
        }
        for e, out in zip(changes, outs, strict=True)
    }
    bench.result |= {"verdict": "no_winner", "entries": list(entries.values())}
    if not (running := {change.name: change for change, out in zip(changes, outs, strict=True) if not out}):
        raise FailClosedError("no entry made a change that passes the checks")

    def ranks_each(said: Ranking, _: Collection[str]) -> None:
        if sorted(place.label for place in said.ranking) != [*running]:
            raise MalformedError(f"ranking: give each of {', '.join(running)} once")

    text = section("The plan", plan)
    for label, change in running.items():
        text += diff_section(f"Entry {label}", change.patch) + change.findings
    ranking: Ranking = await bench.ask("tournament-reviewer", "ranking", text, validate=ranks_each)
    for number, place in enumerate(ranking.ranking, 1):
        entries[place.label] |= {"place": number, "reason": place.reason}
    bench.result["entries"] = [
        entries[label] for label in dict.fromkeys([*(p.label for p in ranking.ranking), *entries])
    ]
    if ranking.decision == "none_acceptable":
        raise FailClosedError(f"no entry is acceptable: {ranking.why}")
    await bench.keep(RESULT, running[winner := ranking.ranking[0].label].files)
    bench.result |= {"verdict": "ranked", "winner": winner}


async def _compete(change: Change) -> str | None:
    """Gives the reason that it is out, if it is."""
    for number in range(1, change.bench.request.rounds + 1):
        try:
            await change.take_turn(number)
        except NoValidAnswerError as error:
            return str(error)
        if change.claim and change.claim.decision == "blocked":
            return f"it is blocked: {change.claim.why}"
        if not change.fails_a_check:
            return None if change.patch else "it changed nothing"
        change.send_back(number, change.findings)
    return "it fails a check"
