"""A call with tools, from its brief to its answer."""

import asyncio
from decimal import Decimal

import pytest

from harness.agent.loop import UnfinishedWorkError
from harness.errors import BudgetExhaustedError, NoValidAnswerError
from tests.agent.test_tools import edit, read, run
from tests.support.formats import Tool, prompt_of, tool_results
from tests.support.provider import BACKUP, ENGINEER, FALSIFIER, Raw, Says, envelope, finish

EVALUATE = Tool("evaluate", {})
TOO_LONG = Raw(400, {"error": {"message": "This endpoint's maximum context length is 200000 tokens."}})


def files_of(answer):
    return {edit.path: edit.new for edit in answer.envelope.edits}


async def test_the_changes_are_taken_from_the_copy(roles, provider):
    cites = [{"kind": "measurement", "ref": "evaluation1.score", "text": "It rose."}]
    provider.script_turns(
        ENGINEER,
        [edit("x = 1", "x = 7"), run("echo z > b.py; python3 -c 'import a'"), EVALUATE],
        finish("propose", evidence=cites),
    )
    answer = await roles.ask()
    assert files_of(answer) == {"a.py": "x = 7\ny = 2\n", "b.py": "z\n"}
    assert answer.measured == {"evaluation1.score": "7"}
    assert roles.dispatch.spent() == provider.bill


async def test_an_envelope_in_plain_text_is_as_good_as_finish(roles, provider):
    edits = [{"path": "a.py", "old": "x = 1", "new": "x = 3"}]
    provider.script_turns(ENGINEER, read("a.py"), envelope("propose", edits=edits))
    assert files_of(await roles.ask()) == {"a.py": "x = 3"}


async def test_an_edit_that_is_only_in_the_envelope_is_not_dropped_in_silence(roles, provider):
    edits = [{"path": "a.py", "old": "y = 2", "new": "y = 3"}]
    provider.script_turns(ENGINEER, edit("x = 1", "x = 7"), finish("propose", edits=edits), finish("propose"))
    await roles.ask()
    assert "your edit of a.py is not in the copy" in tool_results(provider.requests[-1])[-1]


async def test_nothing_of_a_reply_that_was_cut_off_is_run(roles, provider):
    cut_off = Says([edit("x = 1", "x = 7"), Tool("run", b'{"command": "rm -')], finish="length")
    provider.script_turns(ENGINEER, cut_off, read("a.py"), finish("abstain"))
    await roles.ask()
    first, second, shown = tool_results(provider.requests[-1])
    assert "truncated" in first
    assert "truncated" in second
    assert "x = 1" in shown


async def test_finish_waits_until_a_failure_in_its_turn_has_been_seen(roles, provider):
    provider.script_turns(
        ENGINEER, [edit("x = 1", "x = 7"), edit("q", "r"), finish("propose")], finish("abstain")
    )
    assert (await roles.ask()).envelope.decision == "abstain"


async def test_one_turn_is_a_single_reply(open_roles, provider):
    provider.script_turns(ENGINEER, envelope("abstain"))
    async with open_roles(limits="max_turns = 1") as roles:
        await roles.ask()
    assert "tools" not in provider.requests[0]


async def test_at_its_last_turn_the_best_evaluated_version_is_kept(open_roles, provider):
    provider.script_turns(
        ENGINEER, [edit("x = 1", "x = 9"), EVALUATE], [edit("x = 9", "x = 4"), EVALUATE], read(".")
    )
    async with open_roles(limits="max_turns = 3") as roles:
        with pytest.raises(UnfinishedWorkError, match="max_turns") as raised:
            await roles.ask()
    assert raised.value.best["a.py"].text == "x = 9\ny = 2\n"
    assert ["call finish in it" in prompt_of(request) for request in provider.requests] == [
        False,
        False,
        True,
    ]


async def test_a_judge_with_no_verdict_gives_no_answer(roles, provider):
    provider.script_turns(FALSIFIER, read("a.py"))
    with pytest.raises(NoValidAnswerError):
        await roles.ask("falsifier")
    assert len(provider.requests) == 10


@pytest.mark.parametrize(("limits", "budget"), [("budget_usd = 0.1", "100"), ("", "1")])
async def test_the_cap_on_a_call_ends_only_that_call(open_roles, provider, limits, budget):
    provider.script_turns(ENGINEER, Says(read("a.py"), output_tokens=1000))
    async with open_roles(limits=limits, budget=budget) as roles:
        with pytest.raises(UnfinishedWorkError, match="out of money"):
            await roles.ask()
        assert not roles.dispatch.run.stop.is_set
    assert Decimal("0.07") < provider.bill <= Decimal("0.1")
    assert "call finish in it" in tool_results(provider.requests[-1])[-1]


async def test_a_role_is_asked_to_leave_money_for_the_judges(open_roles, provider):
    provider.script_turns(ENGINEER, read("a.py"), finish("abstain"))
    async with open_roles(budget="10") as roles:
        await roles.ask(keep_back=9_990_000_000)
    assert "call finish in it" in prompt_of(provider.requests[-1])


async def test_64_lanes_that_never_finish_stay_under_the_cap(open_roles, provider):
    provider.script_turns(ENGINEER, Says(read("a.py"), output_tokens=1000))
    async with open_roles(budget="2") as roles:
        calls = (roles.ask(step=f"lane/{lane}") for lane in range(64))
        ends = await asyncio.gather(*calls, return_exceptions=True)
        assert all(isinstance(end, BudgetExhaustedError | UnfinishedWorkError) for end in ends)
        assert Decimal("1.9") < provider.bill == roles.dispatch.spent() <= 2


async def test_a_full_context_begins_a_new_conversation_on_the_same_link(roles, provider):
    provider.script_turns(ENGINEER, edit("x = 1", "x = 7"), TOO_LONG, read("a.py"), finish("propose"))
    answer = await roles.ask()
    restarted = provider.requests[2]
    assert tool_results(restarted) == []
    assert "+x = 7" in prompt_of(restarted)
    assert files_of(answer) == {"a.py": "x = 7\ny = 2\n"}
    assert answer.link.model == ENGINEER


async def test_the_next_link_goes_on_from_the_copy_and_both_vendors_are_authors(roles, provider):
    provider.script_turns(ENGINEER, edit("x = 1", "x = 7"), Raw(503))
    provider.script_turns(BACKUP, edit("y = 2", "y = 8"), finish("propose"))
    answer = await roles.ask()
    assert "in your copy already" in prompt_of(provider.sent_to(BACKUP)[0])
    assert files_of(answer) == {"a.py": "x = 7\ny = 8\n"}
    assert answer.link.vendors == {"acme", "bolt"}
    assert len(provider.sent_to(ENGINEER)) == 3


async def test_a_link_with_no_tools_is_told_of_the_work_and_answers_whole(roles, provider):
    provider.script_turns(ENGINEER, edit("x = 1", "x = 7"), Raw(503))
    provider.script(BACKUP, envelope("propose", edits=[{"path": "a.py", "old": "x = 1", "new": "x = 8"}]))
    answer = await roles.ask()
    assert "NOT applied" in prompt_of(provider.requests[-1])
    assert files_of(answer) == {"a.py": "x = 8"}


@pytest.mark.parametrize(("useless", "turns"), [("Let me think.", 2), (Tool("nothing", {}), 4)])
async def test_a_link_that_keeps_giving_useless_turns_is_given_up(roles, provider, useless, turns):
    provider.script_turns(ENGINEER, useless)
    provider.script_turns(BACKUP, finish("abstain"))
    assert (await roles.ask()).link.model == BACKUP
    assert len(provider.sent_to(ENGINEER)) == turns
    assert roles.dispatch.column("SELECT cause FROM losses") == ["malformed"] * turns


async def resume_after(roles, provider, first_turn, *later_turns):
    """Cut a call off while it waits for its second turn, and then ask again."""
    stalled = asyncio.Event()
    loop = asyncio.get_running_loop()

    def stall(_):
        loop.call_soon_threadsafe(stalled.set)
        return Says(finish("abstain"), drips=True)

    provider.script_turns(ENGINEER, first_turn, stall, *later_turns)
    first_try = asyncio.create_task(roles.ask())
    await stalled.wait()
    first_try.cancel()
    await asyncio.wait([first_try])
    return await roles.ask()


async def test_a_script_that_a_command_wrote_can_still_be_run_after_a_resume(roles, provider):
    write_script = run("echo 'echo $((6 * 7))' > go.sh; chmod +x go.sh")
    await resume_after(roles, provider, write_script, run("./go.sh"), finish("propose"))
    assert "\n42\n" in tool_results(provider.requests[-1])[-1]


async def test_a_resume_repeats_no_turn_and_no_command(roles, provider):
    first_turn = [edit("x = 1", "x = 7"), run("date +%N > b.py; cat b.py")]
    files = files_of(await resume_after(roles, provider, first_turn, read("b.py"), finish("propose")))
    assert provider.requests[2] == provider.requests[1]
    assert files["a.py"] == "x = 7\ny = 2\n"
    assert files["b.py"] in tool_results(provider.requests[1])[1]
    assert files["b.py"] in tool_results(provider.requests[3])[2]
