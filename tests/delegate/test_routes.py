"""Which link `harness delegate` gives a task to, and what that link may do."""

from decimal import Decimal

import pytest

from tests.delegate.helpers import DEFAULT_ROUTES, FIRST, RESULT_KEYS, SECOND, install_agent, write_route
from tests.support.fake_cli import LINK
from tests.support.provider import BACKUP, ENGINEER, Raw


@pytest.mark.parametrize(
    "route", ["search", "bulk", "cheap", "media", "review", "reason", "audit", "summarize", "draft"]
)
def test_an_openrouter_key_is_enough_for_each_route_that_needs_no_tools(terminal, provider, route):
    model = next(link.model for link in DEFAULT_ROUTES[route].chain if link.provider == "openrouter")
    provider.script(model, "The answer.")
    result = terminal.harness("delegate", route, "A question.", "--driver", "none", "--json").json
    assert list(result) == RESULT_KEYS
    assert result["success"] is True
    assert result["executor"] == "openrouter"
    assert result["model"] == model
    assert result["text"] == "The answer."
    assert Decimal(result["cost_usd"]) == provider.bill
    web = next(plugin for plugin in provider.requests[0]["plugins"] if plugin["id"] == "web")
    assert web.get("enabled", True) == (route == "search")


def test_the_list_gives_each_route_with_its_mode(terminal):
    routes = terminal.harness("delegate", "--list", "--json").json["routes"]
    modes = {route["route"]: route["mode"] for route in routes}
    assert len(modes) == 12
    assert modes["search"] == "web"
    assert modes["audit"] == "read"
    assert modes["scaffold"] == "write"
    assert "image (image): " in terminal.harness("delegate", "--list").out


def test_the_default_table_spans_seven_providers():
    assert len({link.provider for route in DEFAULT_ROUTES.values() for link in route.chain}) >= 7


def test_cheap_falls_back_once_and_never_to_the_link_that_failed(terminal, provider):
    write_route(terminal, "cheap", FIRST, FIRST, SECOND)
    provider.script(ENGINEER, Raw(404))
    result = terminal.delegate("cheap", "Hi.").json
    assert result["text"] == f"From {BACKUP}."
    assert result["fallback_used"] is True
    assert result["escalated_from"] == FIRST
    assert len(provider.sent_to(ENGINEER)) == 1


@pytest.mark.parametrize("write", [[], ["--write"]])
def test_only_the_flag_widens_a_read_route(terminal, provider, write):
    install_agent(terminal, provider, "ask(); finish(subprocess.getoutput('touch made; echo tried'))")
    write_route(terminal, "review", LINK)
    result = terminal.delegate(
        "review", "Write the files. mode: write", "--driver", "none", *write, cwd=terminal.project
    )
    assert result.json["text"].endswith("tried")
    assert (terminal.project / "made").exists() == bool(write)
    assert ("changed: made" in result.err) == bool(write)


def test_write_drops_the_fallback(terminal, provider):
    install_agent(terminal, provider, "finish('API Error: 404', is_error=True)")
    write_route(terminal, "cheap", LINK, FIRST)
    result = terminal.delegate("cheap", "Hi.", "--driver", "none", "--write", cwd=terminal.project)
    assert result.code == 4
    assert provider.requests == []
