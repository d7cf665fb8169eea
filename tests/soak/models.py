"""The scripted models of a night. Each role is known by the schema that it is asked for."""

from itertools import count

from tests.support.provider import ABSTAIN, envelope
from tests.support.terminal import proposes

_GAIN_SHARE = 0.25
_REFUSAL_SHARE = 0.06
_TIMEOUT_SECONDS = 600  # the cheap engineer's
_MARGIN_SECONDS = 10
_FIXED_REPLIES = {
    "Attack": envelope("survive", cases=[]),
    "Review": envelope("approve"),
    "Advice": envelope("advise", advice=["Spend less."]),
    "Dissection": envelope("direct", lessons=["Less is more."], directions=["Go north.", "Go south."]),
    "Tuning": ABSTAIN,
}


def schema_of(request):
    """The name of the reply's schema. A canary request has none."""
    return request.get("response_format", {}).get("json_schema", {}).get("name")


class Models:
    def __init__(self, random):
        self._random = random
        self._numbers = count(1)
        self.gains = []
        """The score of each gain that a proposer has delivered whole."""

    def refuses(self, request):
        return schema_of(request) is not None and self._random.random() < _REFUSAL_SHARE

    def output_tokens(self, request, is_night_over):
        """Proposals grow long once every fault has been played, which brings the run to its budget."""
        if schema_of(request) != "Proposal":
            return 1000
        return 40_000 if is_night_over else self._random.randint(2000, 8000)

    def seconds_to_think(self, request):
        if schema_of(request) not in ("Proposal", "Review"):
            return 8
        seconds = self._random.uniform(120, 640)
        # At the very moment of a timeout, the server could not tell whether its reply had been read.
        if seconds > _TIMEOUT_SECONDS - _MARGIN_SECONDS:
            return seconds + 2 * _MARGIN_SECONDS
        return seconds

    def reply_to(self, request):
        """Return the reply, and its score if it is a gain. Each gain beats all those before it."""
        schema = schema_of(request)
        if schema != "Proposal":
            return _FIXED_REPLIES.get(schema, "OK"), None
        number = next(self._numbers)
        if self._random.random() < _GAIN_SHARE:
            score = 100 - number / 100
            return proposes(f"{score}\n", "cost") | {"why": f"gain {score}"}, score
        return proposes(f"{100 + number}\n", "cost"), None
