"""Parsing a reply into an envelope, and the schemas that providers are sent."""

import json

import pytest
from jsonschema import Draft202012Validator

from harness.contracts.envelopes import pair
from harness.contracts.envelopes.base import parse, strict_schema
from harness.contracts.envelopes.research import (
    Advice,
    Attack,
    Dissection,
    Proposal,
    Review,
    SpendRequest,
    Tuning,
)
from harness.errors import MalformedError
from tests.support.pairing import a_plan, implemented, judged, plan_review
from tests.support.provider import envelope
from tests.support.terminal import proposes

KEYWORDS = {"title", "type", "properties", "required", "additionalProperties", "items", "minItems", "enum"}
APPROVE = json.dumps(envelope("approve"))


def assert_is_strict(node):
    assert set(node) <= KEYWORDS
    assert node.get("minItems", 0) <= 1
    if node["type"] == "object":
        assert node["additionalProperties"] is False
        assert node["required"] == list(node["properties"])
    for field in node.get("properties", {}).values():
        assert_is_strict(field)
    if "items" in node:
        assert_is_strict(node["items"])


@pytest.mark.parametrize(
    "reply",
    [
        f"\n {APPROVE}\n",
        f"```json\n{APPROVE}\n```",
        f"```\r\n{APPROVE}\r\n```",
        f'<think>{{"decision": "reject"}}</think>\n```json\n{APPROVE}\n```',
    ],
)
def test_one_think_block_and_one_fence_are_removed(reply):
    assert parse(Review, reply).decision == "approve"


@pytest.mark.parametrize(
    ("shape", "reply", "cause"),
    [
        (Review, f"Here it is: {APPROVE}", "Invalid JSON"),
        (Review, f"```json\n{APPROVE}\n```\nDone.", "Invalid JSON"),
        (Review, f"<think>a</think><think>b</think>{APPROVE}", "Invalid JSON"),
        (Review, APPROVE + APPROVE, "Invalid JSON"),
        (Review, APPROVE[:-1], "Invalid JSON"),
        (Review, "[" * 100_000, "Invalid JSON"),
        (Review, f"[{APPROVE}]", "object"),
        (Review, '{"decision": "reject", ' + APPROVE[1:], "more than once"),
        (Review, envelope("Approve"), "decision"),
        (Review, envelope("approve", why=" "), "why: must not be empty"),
        (Review, envelope("approve", evidence=[]), "evidence"),
        (Review, envelope("approve", score=1), "score"),
        (Proposal, envelope("propose", edits=[]), "at least one"),
        (Proposal, proposes("x") | {"decision": "abstain"}, "takes none"),
        (Attack, envelope("kill", cases=[1]), r"cases\[0\]"),
        (Attack, envelope("kill", generator=["print(1)"]), "generator"),
        (Advice, envelope("advise", advice=["a"] * 17), "at most 16"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_nothing_else_is_repaired(shape, reply, cause):
    with pytest.raises(MalformedError, match=cause):
        parse(shape, reply if isinstance(reply, str) else json.dumps(reply))


@pytest.mark.parametrize(
    ("shape", "sample"),
    [
        (Proposal, proposes("x")),
        (Attack, envelope("kill", cases=["1"], generator="print(2)")),
        (Review, envelope("reject")),
        (Advice, envelope("advise", advice=["a"])),
        (Dissection, envelope("direct", lessons=[], directions=["a"])),
        (SpendRequest, envelope("skip")),
        (pair.Plan, a_plan()),
        (pair.PlanReview, plan_review("Vague.")),
        (pair.Implementation, implemented(("a", "", "b"))),
        (pair.ImplementationReview, judged("Wrong.")),
        (pair.CodeReview, envelope("approve", findings=[], next_steps=[])),
        (pair.Ranking, envelope("rank", ranking=[{"label": "A", "reason": "So."}])),
        (Tuning, envelope("tune", knobs=[{"path": "a", "old": "1", "value": "1", "low": 0, "high": 2.5}])),
    ],
)
def test_schemas_use_only_what_both_strict_modes_take(shape, sample):
    schema = strict_schema(shape)
    assert_is_strict(schema)
    Draft202012Validator.check_schema(schema)
    Draft202012Validator(schema).validate(sample)


def test_docstrings_stay_out_of_the_schema():
    assert Proposal.__doc__
    assert "description" not in json.dumps(strict_schema(Proposal))
