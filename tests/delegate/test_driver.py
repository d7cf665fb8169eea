"""`harness delegate` never hands work back to the agent that is running it."""

import pytest

from tests.delegate.helpers import FIRST, install_agent, write_route
from tests.support.dispatch import vendors_at
from tests.support.fake_cli import LINK, MODEL
from tests.support.provider import ENGINEER, Raw


@pytest.mark.parametrize(("arguments", "marker"), [(["--driver", "claude"], {}), ([], {"CLAUDECODE": "1"})])
def test_work_for_the_driver_goes_to_the_alternative(terminal, provider, arguments, marker):
    install_agent(terminal, provider)
    terminal.environment |= marker
    write_route(terminal, "review", LINK, alternative=[FIRST])
    result = terminal.delegate("review", "Hi.", *arguments)
    assert result.json["executor"] == "openrouter"
    assert result.json["escalated_from"] == LINK
    assert "claude is running this command" in result.err


def test_an_alternative_that_is_not_set_up_does_not_push_out_a_link_that_is(terminal, provider):
    provider.script(f"anthropic/{MODEL}", "The answer.")
    write_route(terminal, "review", LINK, f"openrouter:anthropic/{MODEL}", alternative=["openai:gpt-5.6-sol"])
    assert terminal.delegate("review", "Hi.", "--driver", "claude").json["text"] == "The answer."


def test_a_driver_that_marks_nothing_is_known_by_its_name_and_is_no_fallback(terminal, provider):
    terminal.environment |= vendors_at(provider)
    provider.script(ENGINEER, Raw(404))
    write_route(terminal, "cheap", FIRST, "kimi:kimi-k2.6")
    (terminal.home / "kimi").symlink_to("/bin/sh")
    result = terminal.delegate("cheap", "Hi.", under=[terminal.home / "kimi", "-c", '"$@"; exit $?', "kimi"])
    assert result.code == 4
    assert "kimi" not in result.json["error"]
