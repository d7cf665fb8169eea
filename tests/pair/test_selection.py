"""Which model and effort a role gets."""

import pytest

from tests.pair.helpers import run_pair
from tests.support.pairing import plan_review

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


@pytest.fixture
def stored_default(terminal, provider):
    for model in ("anthropic/claude-sonnet-5.5", "acme/stored"):
        provider.script(model, plan_review())
    terminal.harness("config", "plan-reviewer", "openrouter:acme/stored", "--effort", "high")


def review_the_plan(terminal, *extra):
    return run_pair(terminal, "plan", "--review-only", "--plan", terminal.home / "plan.md", *extra)


@pytest.mark.usefixtures("stored_default")
@pytest.mark.parametrize(
    ("flags", "model", "reasoning"),
    [
        ([], "acme/stored", {"effort": "high"}),
        (["--plan-reviewer", "sonnet"], "anthropic/claude-sonnet-5.5", None),
        (["--effort", "low", "--plan-reviewer-effort", "max"], "acme/stored", {"effort": "max"}),
    ],
)
def test_a_flag_comes_before_a_stored_default_whose_effort_stays_with_its_model(
    terminal, provider, flags, model, reasoning
):
    result = review_the_plan(terminal, *flags)
    assert provider.requests[-1]["model"] == model
    assert provider.requests[-1].get("reasoning") == reasoning
    assert "is ignored" not in result.err


@pytest.mark.usefixtures("stored_default")
def test_a_stored_default_that_the_route_table_cannot_serve_is_ignored(terminal, provider, dead_url):
    other_table = f'[providers.lab]\napi = "openai"\nbase_url = "{dead_url}"\nfree = true'
    (terminal.home / "other.toml").write_text(other_table)
    terminal.harness("config", "plan-reviewer", "lab:m", "--routes", "other.toml")
    result = review_the_plan(terminal)
    assert provider.requests[-1]["model"] == "acme/plan-reviewer"
    assert provider.requests[-1].get("reasoning") is None
    assert "is ignored" in result.err
