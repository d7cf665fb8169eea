"""What `harness delegate` prints and saves."""

import base64
import codecs

import pytest

from tests.delegate.helpers import DEFAULT_ROUTES, FIRST, RESULT_KEYS, SECOND, write_route
from tests.support.fake_cli import LINK
from tests.support.provider import ENGINEER, FALSIFIER, KEY, Raw


def test_the_answer_alone_goes_to_stdout_and_cannot_drive_the_terminal(terminal, provider):
    write_route(terminal, "cheap", FIRST)
    provider.script(ENGINEER, "a\tb\x1b[2J")
    prompt_file = terminal.home / "prompt"
    prompt_file.write_bytes(codecs.BOM_UTF8 + "Résumé?".encode())
    with prompt_file.open() as stdin:
        result = terminal.harness("delegate", "cheap", "-", "--routes", terminal.routes, stdin=stdin)
    assert result.out == "a\tb\\x1b[2J\n"
    assert provider.requests[0]["messages"][1]["content"] == "Résumé?"


@pytest.mark.parametrize(
    ("route", "chain", "arguments", "code", "cause"),
    [
        ("cheap", [FIRST, SECOND, f"openrouter:{FALSIFIER}"], ["Hi."], 2, "substitution: once"),
        ("review", [FIRST, SECOND], ["Hi."], 2, "substitution: never"),
        ("cheap", [FIRST], ["Hi.", "--write"], 2, "only an agent CLI, or a model with tools"),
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
    write_route(terminal, route, *chain)
    result = terminal.delegate(route, *arguments)
    assert result.code == code
    assert list(result.json) == RESULT_KEYS
    assert result.json["success"] is False
    assert cause in result.json["error"]
    assert provider.requests == []


def test_an_image_is_saved_and_never_overwrites_a_file(terminal, provider):
    price = {"billable": "output_image", "unit": "image", "cost_usd": 0.04}
    provider.pages[f"/images/models/{DEFAULT_ROUTES['image'].chain[0].model}/endpoints"] = Raw(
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
