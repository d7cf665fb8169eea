"""One question to one role: what is sent, how it is read, and what has gone wrong so far."""

from dataclasses import dataclass, field, replace
from typing import Generic

from pydantic import BaseModel

from harness.adapters.base import Link, Query, Reply
from harness.contracts import envelopes
from harness.contracts.brief import Brief, as_data
from harness.contracts.contract import Contract
from harness.contracts.envelopes import E
from harness.errors import Failure, MalformedError
from harness.routing.policies import independent
from harness.routing.table import Route
from harness.text import clip

_LONGEST_ECHO = 20_000


class Answer(BaseModel, Generic[E]):
    envelope: E
    link: Link
    """The one that answered."""


@dataclass
class Call(Generic[E]):
    contract: Contract[E]
    route: Route
    brief: Brief
    step: str
    author: Link | None
    """The link that this call must be independent of."""
    failures: list[Failure] = field(default_factory=list)

    @property
    def query(self) -> Query:
        schema = envelopes.strict_schema(self.contract.envelope)
        limits = (self.route.max_output_tokens, self.route.timeout_seconds)
        return Query(self.contract.prose, self.brief.stable, self.brief.fresh, schema, *limits)

    def allows(self, link: Link) -> bool:
        return self.author is None or independent(link, self.author)

    def read(self, reply: Reply) -> E:
        if reply.truncated:
            limit = f"{self.route.max_output_tokens:,} tokens (max_output_tokens), or the model's own"
            raise MalformedError(f"the reply was truncated at the limit of {limit}")
        envelope = envelopes.parse(self.contract.envelope, reply.text)
        self.brief.check_evidence(envelope)
        return envelope

    def corrected(self, reply: Reply | None, error: MalformedError) -> Query:
        note = f"\n# Your last reply was refused\n\nThe error: {error}\n\n"
        if reply and reply.truncated:
            note += "Think less, and answer with a much shorter JSON object.\n"
        else:
            note += as_data("your last reply", clip(reply.text, _LONGEST_ECHO)) if reply else ""
            note += "Answer again with the whole JSON object, corrected.\n"
        return replace(self.query, fresh=self.brief.fresh + note)
