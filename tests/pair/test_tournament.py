"""Ranking several implementers."""

import re
from decimal import Decimal

import pytest

from tests.pair.helpers import ADDS_A_FILE, BREAKS_SUM, entrant_flags, prompts_to, run_pair, script_roles
from tests.support.formats import prompt_of
from tests.support.pairing import CHECK, differences, everything_in, implemented
from tests.support.provider import envelope

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


def test_a_three_way_tournament_is_sorted_by_its_checks_and_ranked_blind(terminal, provider):
    def ranks(request):
        best = re.search(r"entry (\w)>\n[^<]*good", prompt_of(request))[1].upper()
        labels = sorted(re.findall(r"# Entry (\w)", prompt_of(request)), key=lambda label: label != best)
        return envelope("rank", ranking=[{"label": label, "reason": "So."} for label in labels])

    script_roles(
        provider, first=[BREAKS_SUM], second=[ADDS_A_FILE], third=[implemented(("good.py", "", "1\n"))]
    )
    script_roles(provider, tournament_reviewer=[envelope("rank", ranking=[]), ranks])
    before = everything_in(terminal)
    options = ["--plan", terminal.home / "plan.md", "--check", CHECK, "--rounds", 1]
    result = run_pair(terminal, "tournament", *options, *entrant_flags("first", "second", "third")).json
    models = [entry["link"].removeprefix("openrouter:acme/") for entry in result["entries"]]
    assert models == ["third", "second", "first"]
    assert [entry["place"] for entry in result["entries"]] == [1, 2, None]
    assert not re.search("acme/|implementer/", "".join(prompts_to(provider, "tournament-reviewer")))
    assert everything_in(terminal) == before
    assert Decimal(result["spent_usd"]) == provider.bill
    terminal.harness("apply", result["run_id"])
    assert differences(before, everything_in(terminal)) == ["good.py"]
    terminal.harness("apply", result["run_id"], result["entries"][1]["label"])
    assert differences(before, everything_in(terminal)) == ["new/sub.py"]
    terminal.harness("apply", result["run_id"], "--undo")
    assert everything_in(terminal) == before
