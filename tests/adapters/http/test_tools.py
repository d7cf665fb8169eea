"""Conversations with tools, in every format. The scripted server refuses one whose history has changed."""

import json
from dataclasses import replace

import pytest

from harness.errors import BadRequestError, PromptTooLongError, TransientError, UnavailableError
from tests.adapters.http.turns import READ, Conversation, ask_in_turns
from tests.support.dispatch import priced, vendors_at
from tests.support.formats import Tool, tool_results
from tests.support.ollama import Ollama
from tests.support.provider import ABSTAIN, ENGINEER, KEY, Raw, Says, endpoint, finish, streamed

LINKS = [f"{name}:m" for name in ("openrouter", "anthropic", "openai", "google", "deepseek")]
CLAUDE = "anthropic/claude-opus-5.5"
GEMINI = "google/gemini-3.7-flash"


@pytest.fixture
def on(dispatch, provider):
    """Open a dispatcher whose engineer has this link, at the scripted server's prices."""

    def opened(link):
        table = {"engineer": (link,), "limits": "max_turns = 9", "extra": priced(link)}
        return dispatch(environment=vendors_at(provider), **table)

    return opened


def chunk(*, finish_reason=None, native_finish_reason=None, **delta):
    ending = {"finish_reason": finish_reason, "native_finish_reason": native_finish_reason}
    return {"choices": [{"delta": delta, **ending}], "usage": {"prompt_tokens": 90, "completion_tokens": 9}}


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def two_hosts(provider, model):
    parameters = ["max_tokens", "tools"]
    provider.endpoints[model] = [
        endpoint(name.lower(), provider_name=name, supported_parameters=parameters) for name in ("One", "Two")
    ]


@pytest.mark.parametrize("whole", [False, True], ids=["streamed", "whole"])
@pytest.mark.parametrize("link", LINKS)
async def test_a_role_reads_and_then_finishes(on, provider, link, whole):
    replies = (["First this.", READ, READ], "Hm.", READ, finish("abstain"))
    provider.script_turns("m", *(Says(reply, whole=whole) for reply in replies))
    async with on(link) as opened:
        answer = await ask_in_turns(opened)
        assert opened.spent() == provider.bill
    assert answer.envelope.decision == "abstain"
    assert provider.refused == []
    assert ["y = 2" in result for result in tool_results(provider.requests[-1])] == [True] * 3
    assert not {"response_format", "tool_choice", "toolConfig"} & provider.requests[-1].keys()


async def test_a_role_reads_and_then_finishes_on_ollama(dispatch):
    with Ollama() as ollama:
        ollama.script("m", [READ, READ], finish("abstain"))
        entry = (
            f'[providers.local]\napi = "openai"\nbase_url = "{ollama.origin}/v1"\nfree = true\ntools = true'
        )
        async with dispatch(engineer=("local:m",), limits="max_turns = 9", extra=entry) as opened:
            await ask_in_turns(opened)
    assert ollama.refused == []
    assert [message.get("tool_name") for message in ollama.trials[-1]["messages"][-2:]] == ["read", "read"]
    assert "format" not in ollama.trials[-1]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("change", ["system", "result", "reasoning"])
async def test_the_scripted_server_refuses_a_changed_history(on, provider, link, change):
    provider.script_turns("m", READ)
    async with on(link) as opened:
        conversation = Conversation(opened)
        await conversation.take_turn()
        await conversation.take_turn()
        first, last = conversation.request.turns
        unsigned = json.loads(json.dumps(last.reply.native).replace("signed-", ""))
        changes = {
            "system": {"system": "Be long."},
            "result": {"turns": [replace(first, results=[replace(first.results[0], text="Cut.")]), last]},
            "reasoning": {"turns": [first, replace(last, reply=replace(last.reply, native=unsigned))]},
        }
        conversation.request = replace(conversation.request, **changes[change])
        with pytest.raises(BadRequestError, match="sign"):
            await conversation.take_turn()


async def test_a_model_that_lists_no_tools_gets_a_single_reply(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN)
    async with dispatch(limits="max_turns = 9") as opened:
        await ask_in_turns(opened)
    assert "tools" not in provider.requests[0]


async def test_tools_go_only_to_the_endpoints_that_list_them(dispatch, provider):
    provider.script_turns(ENGINEER, finish("abstain"))
    provider.endpoints[ENGINEER].append(endpoint("plain"))
    async with dispatch(limits="max_turns = 9") as opened:
        await ask_in_turns(opened)
    assert provider.requests[0]["provider"]["only"] == ["main"]


async def test_openai_is_asked_to_store_nothing_and_to_return_its_reasoning(on, provider):
    provider.script("m", READ)
    async with on("openai:m") as opened:
        await Conversation(opened).take_turn()
    assert provider.requests[0]["store"] is False
    assert provider.requests[0]["include"] == ["reasoning.encrypted_content"]


async def test_a_proxy_with_no_responses_route_gets_chat_completions(on, provider):
    replies = iter([READ, finish("abstain")])
    provider.script("m", lambda request: Raw(404) if "input" in request else next(replies))
    async with on("openai:m") as opened:
        await ask_in_turns(opened)
    assert ["input" in request for request in provider.requests] == [True, False, False]


@pytest.mark.parametrize("link", ["openrouter:m", "anthropic:m", "openai:m"])
@pytest.mark.parametrize(
    "arguments", [b'{"path": "a', b"[1]", b'{"n": NaN}', b'{"a":' * 150 + b"1" + b"}" * 150]
)
async def test_broken_arguments_reach_the_loop_and_go_back_empty(on, provider, link, arguments):
    provider.script_turns("m", Tool("read", arguments))
    async with on(link) as opened:
        reply = await Conversation(opened).take_turn()
    assert reply.turn.calls[0].arguments == arguments.decode()
    assert any(empty in json.dumps(reply.turn.native) for empty in ('"arguments": "{}"', '"input": {}'))


@pytest.mark.parametrize("link", LINKS)
async def test_a_cut_off_call_is_not_run(on, provider, link):
    provider.script_turns("m", Says(READ, finish="length"), finish("abstain"))
    async with on(link) as opened:
        await ask_in_turns(opened)
    [result] = tool_results(provider.requests[-1])
    assert "truncated" in result


@pytest.mark.parametrize("link", LINKS)
async def test_a_turn_that_was_cut_off_before_it_began_goes_back_with_some_text(on, provider, link):
    provider.script_turns("m", Says("", finish="length"))
    async with on(link) as opened:
        reply = await Conversation(opened).take_turn()
    assert reply.text == ""
    assert "cut off" in json.dumps(reply.turn.native)


@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        ([piece('{"a":', "f", index=0, id="x"), piece("1}", index=0, id="x")], ['{"a":1}']),
        (
            [piece("{", "f", index=0), piece("{", "f", index=1), piece("}", index=0), piece("}", index=1)],
            ["{}"] * 2,
        ),
        ([piece('{"a":1}', "f", index=0, id="x"), piece("", "f", index=0, id="y")], ['{"a":1}', "{}"]),
        ([piece("{}", "f", index=0, id="x"), piece("{}", "f", index=1, id="x")], ["{}", "{}"]),
        ([piece('{"a":1}', "f"), piece({"b": 2.5}, "g")], ['{"a":1}', '{"b": 2.5}']),
        ([piece('{"a":"\ud83d', "f", index=0), piece('\ude00"}', index=0)], ['{"a":"😀"}']),
    ],
    ids=["repeated id", "interleaved", "one index", "one id", "no index or id", "split character"],
)
async def test_the_pieces_of_a_stream_are_joined_into_calls(on, provider, pieces, arguments):
    provider.script("m", streamed(*pieces, chunk(finish_reason="stop")))
    async with on("deepseek:m") as opened:
        reply = await Conversation(opened).take_turn()
    ids = [call["id"] for call in reply.turn.native[0]["tool_calls"]]
    assert [call.arguments for call in reply.turn.calls] == arguments
    assert [call.id for call in reply.turn.calls] == ids
    assert len(set(ids)) == len(arguments)


async def test_reasoning_is_joined_by_its_index_and_its_type(on, provider):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "abc", "weight": 0.5}
    details = [text | {"text": "A"}, sealed, text | {"text": "B"}, text | {"signature": "s"}]
    events = [chunk(reasoning_details=[detail]) for detail in details]
    provider.script_turns("m", streamed(*events, piece("{}", "f"), chunk(finish_reason="tool_calls")))
    async with on("openrouter:m") as opened:
        reply = await Conversation(opened).take_turn()
    assert reply.turn.native[0]["reasoning_details"] == [text | {"text": "AB", "signature": "s"}, sealed]


def cut_off_thinking(link):
    """A reply whose thinking stopped before its signature."""
    if link.startswith("openrouter"):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "text": "Unsigned"}
        return streamed(chunk(reasoning_details=[detail], finish_reason="length"))
    if link.startswith("anthropic"):
        return Raw(
            200, {"content": [{"type": "thinking", "thinking": "Unsigned"}], "stop_reason": "max_tokens"}
        )
    reasoning = {"type": "reasoning", "id": "rs", "encrypted_content": "Unsigned"}
    return Raw(200, {"output": [reasoning], "incomplete_details": {"reason": "max_output_tokens"}})


@pytest.mark.parametrize("link", ["openrouter:m", "anthropic:m", "openai:m"])
async def test_reasoning_that_was_cut_off_does_not_go_back(on, provider, link):
    provider.script_turns("m", cut_off_thinking(link))
    async with on(link) as opened:
        reply = await Conversation(opened).take_turn()
    assert "Unsigned" not in json.dumps(reply.turn.native)


async def test_no_call_is_run_when_the_schema_was_not_enforced(on, provider):
    block = {"type": "tool_use", "id": "t", "name": "read", "input": {}}
    provider.script("m", Raw(200, {"content": [block], "stop_reason": "schema_enforcement_failed"}))
    async with on("anthropic:m") as opened:
        assert (await Conversation(opened).take_turn()).truncated


@pytest.mark.parametrize(
    ("link", "reply"),
    [
        ("google:m", Raw(200, {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
        (
            "openrouter:m",
            streamed(chunk(finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL")),
        ),
    ],
)
async def test_gemini_is_told_of_its_malformed_call(on, provider, link, reply):
    provider.script_turns("m", reply, finish("abstain"))
    async with on(link) as opened:
        await ask_in_turns(opened)
    assert "a malformed tool call" in json.dumps(provider.requests[-1])


@pytest.mark.parametrize("link", LINKS)
async def test_a_key_that_comes_in_pieces_reaches_neither_the_turn_nor_the_ledger(on, provider, link):
    provider.script_turns("m", Tool("read", {"path": KEY}), finish("abstain"))
    async with on(link) as opened:
        await ask_in_turns(opened)
        stored = b"".join(file.read_bytes() for file in opened.ledger.folder.glob("ledger.db*"))
    assert "[key]" in json.dumps(provider.requests[-1])
    assert KEY.encode() not in stored


@pytest.mark.parametrize(
    ("status", "message", "error"),
    [
        (
            400,
            "input length and `max_tokens` exceed context limit: 199759 + 8192 > 200000",
            PromptTooLongError,
        ),
        (400, "Input is too long for requested model.", PromptTooLongError),
        (400, "registry.ollama.ai/library/m:latest does not support tools", UnavailableError),
        (500, "tools param requires --jinja flag", UnavailableError),
    ],
)
async def test_an_error_about_tools_or_length_is_named(on, provider, status, message, error):
    provider.script("m", Raw(status, {"error": {"message": message}}))
    async with on("deepseek:m") as opened:
        with pytest.raises(error):
            await Conversation(opened).take_turn()


async def test_claude_is_marked_at_the_briefs_end_and_the_newest_turns(on, provider):
    provider.script("m", [READ, READ])
    async with on("anthropic:m") as opened:
        conversation = Conversation(opened)
        for _ in range(4):
            await conversation.take_turn()
    told = [message["content"] for message in provider.requests[-1]["messages"] if message["role"] == "user"]
    marks = [["cache_control" in block for block in blocks] for blocks in told]
    assert marks == [[True, True], [False, False], [False, True], [False, True]]


@pytest.mark.parametrize(("model", "marks"), [(CLAUDE, 3), (GEMINI, 0)])
async def test_through_openrouter_only_claude_is_marked(on, provider, model, marks):
    provider.script_turns(model, READ)
    async with on(f"openrouter:{model}") as opened:
        await Conversation(opened).take_turn()
    assert json.dumps(provider.requests[0]).count("cache_control") == marks
    assert provider.requests[0]["session_id"] == "session"


@pytest.mark.parametrize(("model", "after_failure"), [(CLAUDE, None), (GEMINI, ["two"])])
async def test_a_conversation_stays_on_its_host_and_only_gemini_after_a_failure(
    on, provider, model, after_failure
):
    provider.script(model, Says(READ, upstream="Two"), Raw(503), READ)
    two_hosts(provider, model)
    async with on(f"openrouter:{model}") as opened:
        conversation = Conversation(opened)
        await conversation.take_turn()
        with pytest.raises(TransientError):
            await conversation.take_turn()
        await conversation.take_turn()
    assert [request["provider"].get("only") for request in provider.requests] == [
        None,
        ["two"],
        after_failure,
    ]


async def test_gemini_begins_anew_when_its_host_is_gone(on, provider):
    provider.script(GEMINI, Says(READ, upstream="Three"), finish("abstain"))
    two_hosts(provider, GEMINI)
    async with on(f"openrouter:{GEMINI}") as opened:
        await ask_in_turns(opened)
    assert tool_results(provider.requests[-1]) == []
