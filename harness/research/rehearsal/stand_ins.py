"""Which stand-in plays each role, and what it pretends to cost."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import Envelope
from harness.contracts.envelopes.research import Advice, Attack, Dissection, Proposal, Review, Tuning
from harness.research.rehearsal import core_roles, optional_roles
from harness.research.rehearsal.brief_reader import BriefReader
from harness.spend.prices import PER_MILLION


class PretendPrice(NamedTuple):
    """A stand-in's price, in USD per token."""

    prompt: Decimal
    completion: Decimal


def _per_million(*, prompt: int, completion: int) -> PretendPrice:
    return PretendPrice(Decimal(prompt) / PER_MILLION, Decimal(completion) / PER_MILLION)


_CHEAP = _per_million(prompt=1, completion=5)
_ENGINEER_PRICE = _per_million(prompt=5, completion=25)
_REVIEWER_PRICE = _per_million(prompt=5, completion=30)
_COMBINATOR_PRICE = _per_million(prompt=3, completion=15)


@dataclass(frozen=True)
class StandIn:
    """A function that answers a brief, served under a model's name."""

    model: str
    answer: Callable[[BriefReader], Envelope]
    price: PretendPrice = _CHEAP


def stand_ins_for(
    contracts: Sequence[Contract[Any]], cheap_engineers: Collection[str] = ()
) -> dict[str, StandIn]:
    """Choose a stand-in for each role: by its name if it has its own, and otherwise by its envelope.

    `cheap_engineers` are the further engineers with `max_turns = 1`, who get the same mutator for less.
    """
    by_role = {
        "scout": StandIn("stand-in-documents", optional_roles.quote_documents),
        "analyst": StandIn("stand-in-metrics", optional_roles.name_largest_metric),
        "combinator": StandIn("stand-in-patcher", optional_roles.replay_change, _COMBINATOR_PRICE),
    }
    by_envelope: dict[type[Envelope], StandIn] = {
        Proposal: StandIn("stand-in-mutator", core_roles.Mutator(), _ENGINEER_PRICE),
        Attack: StandIn("stand-in-edge-cases", core_roles.try_extreme_inputs),
        Review: StandIn("stand-in-rules", core_roles.review_diff, _REVIEWER_PRICE),
        Advice: StandIn("stand-in-silence", optional_roles.abstain),
        Dissection: StandIn("stand-in-dead-ends", optional_roles.list_dead_ends),
        Tuning: StandIn("stand-in-constants", optional_roles.name_constants),
    }
    for role in cheap_engineers:
        by_role[role] = replace(by_envelope[Proposal], model="stand-in-cheap-mutator", price=_CHEAP)
    return {
        contract.role: by_role.get(contract.role) or by_envelope[contract.envelope] for contract in contracts
    }
