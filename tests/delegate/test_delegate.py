"""harness delegate."""

import base64
import codecs
import json
from decimal import Decimal

import pytest

from harness.paths import SHIPPED
from harness.routing.table import load_table
from tests.support.dispatch import priced, vendors_at
from tests.support.fake_cli import LINK, MODEL, install
from tests.support.formats import prompt_of
from tests.support.provider import BACKUP, ENGINEER, FALSIFIER, KEY, Raw

KEYS = ["success", "executor", "model", "task", "duration_seconds", "text", "escalated_from"]
KEYS += ["fallback_used", "error", "usage", "cost_usd"]
FIRST = f"openrouter:{ENGINEER}"
SECOND = f"openrouter:{BACKUP}"
DEFAULT = load_table(SHIPPED / "routes/default.toml", {}).routes
TRIES_TO_WRITE = "ask(); finish(subprocess.getoutput('touch made; echo tried'))"


@pytest.fixture(autouse=True)
def _replies(provider):
    for model in (ENGINEER, BACKUP, MODEL):
        provider.script(model, f"From {model}.")


def table(terminal, route, *chain, alternative=()):
    text = f"[routes.{route}]\nchain = {json.dumps(chain)}\nalternative = {json.dumps(alternative)}\n"
    terminal.routes.write_text(text + priced(LINK))


def with_an_agent(terminal, provider, program="finish(ask())"):
    install(terminal, program)
    terminal.environment |= vendors_at(provider)


@pytest.mark.parametrize(
    "route", ["search", "bulk", "cheap", "media", "review", "reason", "audit", "summarize", "draft"]
)
def test_an_openrouter_key_is_enough_for_each_route_that_needs_no_tools(terminal, provider, route):
    model = next(link.model for link in DEFAULT[route].chain if link.provider == "openrouter")
    provider.script(model, "The answer.")
    result = terminal.harness("delegate", route, "A question.", "--driver", "none", "--json").json
    assert list(result) == KEYS
    assert [result[key] for key in ("success", "executor", "model", "text")] == [
        True,
        "openrouter",
        model,
        "The answer.",
    ]
    assert Decimal(result["cost_usd"]) == provider.bill
    web = next(plugin for plugin in provider.requests[0]["plugins"] if plugin["id"] == "web")
    assert web.get("enabled", True) == (route == "search")


def test_the_list(terminal):
    routes = terminal.harness("delegate", "--list", "--json").json["routes"]
    modes = {route["route"]: route["mode"] for route in routes}
    assert len(modes) == 12
    assert modes["search"] == "web"
    assert modes["audit"] == "read"
    assert modes["scaffold"] == "write"
    assert "image (image): " in terminal.harness("delegate", "--list").out


def test_the_default_table_spans_seven_providers():
    assert len({link.provider for route in DEFAULT.values() for link in route.chain}) >= 7


def test_the_answer_alone_goes_to_stdout_and_cannot_drive_the_terminal(terminal, provider):
    table(terminal, "cheap", FIRST)
    provider.script(ENGINEER, "a\tb\x1b[2J")
    (typed := terminal.home / "prompt").write_bytes(codecs.BOM_UTF8 + "Résumé?".encode())
    with typed.open() as stdin:
        result = terminal.harness("delegate", "cheap", "-", "--routes", terminal.routes, stdin=stdin)
    assert result.out == "a\tb\\x1b[2J\n"
    assert provider.requests[0]["messages"][1]["content"] == "Résumé?"


def test_cheap_falls_back_once_and_never_to_the_link_that_failed(terminal, provider):
    table(terminal, "cheap", FIRST, FIRST, SECOND)
    provider.script(ENGINEER, Raw(404))
    result = terminal.delegate("cheap", "Hi.").json
    assert [result[key] for key in ("text", "fallback_used", "escalated_from")] == [
        f"From {BACKUP}.",
        True,
        FIRST,
    ]
    assert len(provider.sent_to(ENGINEER)) == 1


@pytest.mark.parametrize(
    ("route", "chain", "arguments", "code", "cause"),
    [
        ("cheap", [FIRST, SECOND, f"openrouter:{FALSIFIER}"], ["Hi."], 2, "substitution: once"),
        ("review", [FIRST, SECOND], ["Hi."], 2, "substitution: never"),
        ("implement", [FIRST], ["Hi."], 2, "only an agent CLI can write"),
        ("search", [LINK], ["Hi.", "--write"], 2, "--write widens"),
        ("cheap", [LINK], ["Hi.", "--driver", "claude"], 2, "give routes.cheap an alternative"),
        ("cheap", [LINK], ["Hi.", "--driver", "none"], 2, "claude is not installed"),
        ("search", ["anthropic:claude-sonnet-5"], ["Hi."], 2, "cannot search the web"),
        ("cheap", ["claude:sonnet"], ["Hi."], 2, "is an alias"),
        ("cheap", [FIRST], ["Hi.", "--driver", "claud"], 2, "did you mean 'claude'"),
        ("cheap", [FIRST], [" "], 2, "the prompt is empty"),
        ("cheap", [FIRST], [f"My key is {KEY}"], 2, "holds the value of OPENROUTER_API_KEY"),
        ("cheap", [FIRST], ["Hi.", "--file", "nowhere"], 2, "nowhere: No such file"),
        ("cheap", [FIRST], ["Hi.", "--file", "/dev/zero"], 2, "over the limit"),
        ("cheap", [FIRST], ["Hi.", "--wirte"], 2, "--wirte"),
        ("cheap", [FIRST], ["Hi.", "--budget", "0.001"], 3, "could cost"),
        ("cheap", ["openrouter:no/such"], ["Hi."], 4, "no price"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_has_the_same_shape_and_an_error(terminal, provider, route, chain, arguments, code, cause):
    table(terminal, route, *chain)
    result = terminal.delegate(route, *arguments)
    assert result.code == code
    assert list(result.json) == KEYS
    assert result.json["success"] is False
    assert cause in result.json["error"]
    assert provider.requests == []


@pytest.mark.parametrize(("arguments", "marker"), [(["--driver", "claude"], {}), ([], {"CLAUDECODE": "1"})])
def test_work_for_the_driver_goes_to_the_alternative(terminal, provider, arguments, marker):
    with_an_agent(terminal, provider)
    terminal.environment |= marker
    table(terminal, "review", LINK, alternative=[FIRST])
    result = terminal.delegate("review", "Hi.", *arguments)
    assert [result.json[key] for key in ("executor", "escalated_from")] == ["openrouter", LINK]
    assert "claude is running this command" in result.err


def test_an_alternative_that_is_not_set_up_does_not_push_out_a_link_that_is(terminal, provider):
    provider.script(f"anthropic/{MODEL}", "The answer.")
    table(terminal, "review", LINK, f"openrouter:anthropic/{MODEL}", alternative=["openai:gpt-5.6-sol"])
    assert terminal.delegate("review", "Hi.", "--driver", "claude").json["text"] == "The answer."


def test_material_that_is_piped_in_and_not_sent_is_pointed_out(terminal):
    table(terminal, "cheap", FIRST)
    with terminal.routes.open() as stdin:
        assert "add --file -" in terminal.delegate("cheap", "Hi.", stdin=stdin).err


def test_a_driver_that_marks_nothing_is_known_by_its_name_and_is_no_fallback(terminal, provider):
    terminal.environment |= vendors_at(provider)
    provider.script(ENGINEER, Raw(404))
    table(terminal, "cheap", FIRST, "kimi:kimi-k2.6")
    (terminal.home / "kimi").symlink_to("/bin/sh")
    result = terminal.delegate("cheap", "Hi.", under=[terminal.home / "kimi", "-c", '"$@"; exit $?', "kimi"])
    assert result.code == 4
    assert ("kimi" in result.json["error"]) is False


@pytest.mark.parametrize("write", [[], ["--write"]])
def test_only_the_flag_widens_a_read_route(terminal, provider, write):
    with_an_agent(terminal, provider, TRIES_TO_WRITE)
    table(terminal, "review", LINK)
    result = terminal.delegate(
        "review", "Write the files. mode: write", "--driver", "none", *write, cwd=terminal.project
    )
    assert result.json["text"].endswith("tried")
    assert (terminal.project / "made").exists() == ("changed: made" in result.err) == bool(write)


def test_write_drops_the_fallback(terminal, provider):
    with_an_agent(terminal, provider, "finish('API Error: 404', is_error=True)")
    table(terminal, "cheap", LINK, FIRST)
    result = terminal.delegate("cheap", "Hi.", "--driver", "none", "--write", cwd=terminal.project)
    assert result.code == 4
    assert provider.requests == []


def test_files_go_as_data_or_as_attachments(terminal, provider):
    table(terminal, "media", FIRST)
    (terminal.home / "a.txt").write_text("the text")
    (terminal.home / "b.png").write_bytes(b"\x89PNG\0")
    assert terminal.delegate("media", "Compare.", "--file", "a.txt", "--file", "b.png").json["success"]
    assert "file a.txt>\nthe text\n</data-" in prompt_of(provider.requests[0])
    assert "data:image/png;base64,iVBORwA=" in json.dumps(provider.requests[0])


def test_an_image_is_saved_over_nothing(terminal, provider):
    price = {"billable": "output_image", "unit": "image", "cost_usd": 0.04}
    provider.pages[f"/images/models/{DEFAULT['image'].chain[0].model}/endpoints"] = Raw(
        200, {"endpoints": [{"pricing": [price]}]}
    )
    image = {"b64_json": base64.b64encode(b"pixels").decode(), "media_type": "image/png"}
    provider.pages["/images"] = Raw(200, {"data": [image], "usage": {"cost": 0.04}})
    result = terminal.harness("delegate", "image", "A cat.", "--json").json
    [saved] = terminal.home.glob("image-*.png")
    assert result["text"] == str(saved)
    assert result["cost_usd"] == "0.04"
    assert saved.read_bytes() == b"pixels"
    assert terminal.harness("delegate", "image", "A cat.", "--to", saved).code == 2
    assert len(provider.others) == 1
