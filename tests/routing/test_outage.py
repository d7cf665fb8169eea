"""Waiting for a role whose every link is away, and what is not waited for."""

import asyncio
import time
from dataclasses import replace

import pytest

from harness.adapters.links import Link
from harness.errors import (
    FailClosedError,
    InterruptError,
    NoValidAnswerError,
    PassedOverError,
    RequestRefusedError,
)
from tests.support.dispatch import BRIEF
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, FALSIFIER, HeldReply, Raw, Says, envelope
from tests.support.terminal import wait_until

AUTHOR = Link("openrouter", ENGINEER, frozenset({"acme"}))
REFUSAL = Says("", finish="content_filter")


class Switch:
    """A script that gives `fault` until it is mended."""

    def __init__(self, fault, reply=ABSTAIN):
        self.is_mended = False
        self._fault = fault
        self._reply = reply

    def __call__(self, _):
        return self._reply if self.is_mended else self._fault


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


def relayed(status):
    """An error that OpenRouter passes on from an upstream."""
    metadata = {"provider_name": "Main", "raw": "No."}
    return Raw(status, {"error": {"message": "Provider returned error", "metadata": metadata}})


def is_canary(request):
    return "response_format" not in request


@pytest.mark.parametrize(
    "fault", [Raw(503), Raw(429), Raw(408), Raw(402), Says(""), Says(ABSTAIN, breaks=True)]
)
async def test_a_fault_that_passes_is_waited_out(dispatch, provider, fault):
    provider.script(ENGINEER, *[fault] * 5, ABSTAIN)
    async with dispatch(wait=1) as opened:
        answer = await opened.ask()
    assert answer.envelope.decision == "abstain"
    assert opened.column("SELECT outcome FROM waits") == ["recovered"]


async def test_one_trial_at_a_time_serves_every_lane(dispatch, provider):
    provider.script(ENGINEER, switch := Switch(Raw(503)))
    async with dispatch(wait=1) as opened:
        calls = asyncio.gather(*(opened.ask() for _ in range(16)))
        await until(lambda: provider.lookups.count("/key") >= 5)
        sent_before = len(provider.requests)
        probes_before = provider.lookups.count("/key")
        await until(lambda: provider.lookups.count("/key") >= probes_before + 3)
        sent_in_three_trials = len(provider.requests) - sent_before
        switch.is_mended = True
        answers = await calls
    assert sent_in_three_trials <= 4
    assert len(answers) == 16
    assert opened.column("SELECT outcome FROM waits") == ["recovered"]


async def test_no_request_follows_a_probe_that_fails(dispatch, provider):
    provider.script(ENGINEER, Raw(503), Raw(503), ABSTAIN)
    working_page = provider.pages["/key"]
    provider.pages["/key"] = Raw(503)
    async with dispatch(wait=1) as opened:
        call = asyncio.create_task(opened.ask())
        await until(lambda: provider.lookups.count("/key") >= 4)
        sent_while_down = len(provider.requests)
        provider.pages["/key"] = working_page
        await call
    assert sent_while_down == 2


async def test_a_silent_provider_gets_only_tiny_requests(dispatch, provider):
    switch = Switch(Says(ABSTAIN, delay=3))
    provider.script(ENGINEER, switch)
    provider.script(BACKUP, switch)
    async with dispatch(wait=1, engineer=(ENGINEER, BACKUP), limits="timeout_seconds = 0.4") as opened:
        calls = asyncio.gather(*(opened.ask() for _ in range(3)))
        await until(lambda: sum(map(is_canary, provider.requests)) >= 6)
        real_requests = [request for request in provider.requests if not is_canary(request)]
        switch.is_mended = True
        await calls
    assert len(real_requests) == 3
    assert (
        max(opened.column("SELECT reserved_nanos FROM reservations WHERE role = 'canary'")) < 10**7
    )  # a cent


async def test_the_call_fails_closed_when_the_wait_is_up(dispatch, provider):
    provider.script(ENGINEER, Raw(503))
    async with dispatch(wait=0.005) as opened:
        with pytest.raises(FailClosedError, match=r"has worked for 0.005 min \(--wait\)") as raised:
            await opened.ask()
    assert [failure.link for failure in raised.value.failures] == [f"openrouter:{ENGINEER}"]
    assert opened.column("SELECT outcome FROM waits") == ["gave_up"]


async def test_an_engineers_wait_counts_from_the_last_answer_of_another(dispatch, provider):
    second = f'[routes.second]\nrole = "engineer"\nmax_output_tokens = 900\nchain = ["openrouter:{BACKUP}"]\n'
    provider.script(ENGINEER, Raw(503))
    provider.script(BACKUP, ABSTAIN)
    async with dispatch(wait=0.03, extra=second) as opened:
        call = asyncio.create_task(opened.ask())
        await until(lambda: opened.column("SELECT 1 FROM waits"))
        await asyncio.sleep(0.3)
        asked_at = time.time()
        await opened.dispatcher.ask(opened.roles.engineers["second"], BRIEF, "second")
        with pytest.raises(FailClosedError, match="has worked for"):
            await call
    assert opened.column("SELECT ended_at FROM waits")[0] >= asked_at + 0.03 * 60


async def test_a_long_retry_after_is_a_wait_that_a_stop_ends(dispatch, provider):
    provider.script(ENGINEER, Raw(429, headers={"retry-after": 3000}))
    async with dispatch(wait=180) as opened:
        call = asyncio.create_task(opened.ask())
        await until(lambda: opened.column("SELECT 1 FROM waits"))
        opened.run.stop.set(InterruptError("interrupted"))
        with pytest.raises(InterruptError):
            await call
    assert len(provider.requests) == 1
    assert opened.column("SELECT outcome FROM waits") == ["stopped"]


@pytest.mark.parametrize("fault", [Raw(403, b"<html>Blocked</html>"), Raw(404), relayed(400)])
async def test_a_working_run_survives_a_brief_fault_of_a_kind_that_lasts(dispatch, provider, fault):
    provider.script(ENGINEER, ABSTAIN, *[fault] * 3, ABSTAIN)
    async with dispatch(wait=180) as opened:
        await opened.ask()
        answer = await opened.ask()
    assert answer.envelope.decision == "abstain"


async def test_a_model_that_is_withdrawn_in_a_working_run_is_not_waited_for(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN, Raw(404))
    async with dispatch(wait=180) as opened:
        await opened.ask()
        with pytest.raises(FailClosedError, match="404"):
            await opened.ask()
    assert len(provider.requests) == 5


async def test_an_upstream_that_has_lost_the_model_is_waited_for(dispatch, provider):
    provider.script(ENGINEER, *[relayed(404)] * 10, ABSTAIN)
    async with dispatch(wait=1) as opened:
        await opened.ask()
    assert opened.column("SELECT outcome FROM waits") == ["recovered"]


async def test_a_link_that_is_away_is_waited_for_after_anothers_upstreams_fail(dispatch, provider):
    provider.script(ENGINEER, relayed(400))
    provider.script(BACKUP, *[Raw(503)] * 5, ABSTAIN)
    async with dispatch(wait=1, engineer=(ENGINEER, BACKUP)) as opened:
        answer = await opened.ask()
    assert answer.link.model == BACKUP


async def test_a_judge_that_never_returns_fails_closed_though_another_refused(dispatch, provider):
    provider.script(FALSIFIER, REFUSAL)
    provider.script(BACKUP, Raw(503))
    async with dispatch(wait=0.005, falsifier=(FALSIFIER, BACKUP)) as opened:
        with pytest.raises(FailClosedError) as raised:
            await opened.ask("falsifier", engineer=AUTHOR)
    assert not isinstance(raised.value, NoValidAnswerError)


async def test_lanes_do_not_take_turns_to_lose_money_on_a_link_that_answers_canaries(dispatch, provider):
    provider.script(ENGINEER, lambda request: "OK" if is_canary(request) else Says(ABSTAIN, breaks=True))
    async with dispatch(wait=0.03) as opened:
        await asyncio.gather(*(opened.ask() for _ in range(8)), return_exceptions=True)
    real_requests = [request for request in provider.requests if not is_canary(request)]
    # Two from each lane, and then one for each cool-down that fits in the wait.
    assert len(real_requests) <= 2 * 8 + 8


async def test_a_stop_ends_a_trial_that_meets_silence(dispatch, provider):
    held = HeldReply()
    provider.script(ENGINEER, Raw(503), Raw(503), held)
    async with dispatch(wait=180) as opened:
        call = asyncio.create_task(opened.ask())
        await until(held.arrived.is_set)
        opened.run.stop.set(InterruptError("interrupted"))
        with pytest.raises(InterruptError):
            await call
        held.release.set()
    assert opened.bases == ["released", "released", "assumed"]


@pytest.mark.parametrize("script", [[Raw(401)], [Raw(503), Raw(503), Raw(503), Raw(401)]])
async def test_a_bad_key_is_not_waited_for(dispatch, provider, script):
    provider.script(ENGINEER, *script)
    async with dispatch(wait=180) as opened:
        with pytest.raises(FailClosedError, match="401"):
            await opened.ask()
    assert "recovered" not in opened.column("SELECT outcome FROM waits")


async def test_a_judge_is_waited_for_and_not_replaced_by_the_authors_vendor(dispatch, provider):
    provider.script(FALSIFIER, *[Raw(503)] * 5, envelope("survive", cases=[]))
    provider.script(ENGINEER, envelope("survive", cases=[]))
    async with dispatch(wait=1, falsifier=(FALSIFIER, ENGINEER)) as opened:
        answer = await opened.ask("falsifier", engineer=AUTHOR)
    assert answer.link.model == FALSIFIER
    assert not provider.sent_to(ENGINEER)


async def test_a_judge_that_is_away_is_waited_for_after_another_refuses(dispatch, provider):
    provider.script(FALSIFIER, *[Raw(503)] * 5, envelope("survive", cases=[]))
    provider.script(BACKUP, REFUSAL)
    async with dispatch(wait=1, falsifier=(FALSIFIER, BACKUP)) as opened:
        answer = await opened.ask("falsifier", engineer=AUTHOR)
    assert answer.link.model == FALSIFIER
    assert len(provider.sent_to(BACKUP)) == 1


async def test_a_refusal_in_one_calls_trial_costs_no_other_call(dispatch, provider):
    held = HeldReply()
    provider.script(ENGINEER, Raw(503), Raw(503), REFUSAL, ABSTAIN)
    provider.script(BACKUP, Raw(503), Raw(503), held)
    async with dispatch(wait=1, engineer=(ENGINEER, BACKUP)) as opened:
        first = asyncio.create_task(opened.ask())
        await until(held.arrived.is_set)
        second = await opened.ask()
        held.release.set()
        await first
    assert second.link.model == ENGINEER


async def test_a_refusal_goes_to_the_next_link_and_rests_nothing(dispatch, provider):
    provider.script(ENGINEER, *[REFUSAL] * 4, ABSTAIN)
    provider.script(BACKUP, ABSTAIN)
    async with dispatch(engineer=(ENGINEER, BACKUP)) as opened:
        models = [(await opened.ask()).link.model for _ in range(5)]
    assert models == [BACKUP, BACKUP, BACKUP, BACKUP, ENGINEER]


async def test_a_refusal_is_not_bought_again(dispatch, provider):
    provider.script(ENGINEER, REFUSAL)
    async with dispatch(wait=180) as opened:
        for _ in range(2):
            with pytest.raises(RequestRefusedError):
                await opened.ask(step="same")
    assert len(provider.requests) == 1


@pytest.mark.slow
async def test_a_request_that_always_fails_does_not_hold_the_others_up(dispatch, provider):
    provider.script(ENGINEER, lambda request: Raw(500) if "poison" in prompt_of(request) else ABSTAIN)
    async with dispatch(wait=0.05) as opened:
        poisoned = asyncio.create_task(opened.ask(brief=replace(BRIEF, body="poison")))
        async with asyncio.timeout(60):
            while not poisoned.done():
                await opened.ask()
        with pytest.raises(FailClosedError, match="answer other requests, but never this one"):
            await poisoned


@pytest.mark.parametrize("fault", [Raw(503), Raw(400), Raw(401), Raw(404), REFUSAL, "not JSON"])
async def test_an_optional_role_is_passed_over_and_not_waited_for(dispatch, provider, fault):
    provider.script(ENGINEER, fault)
    async with dispatch(wait=180, optional=["engineer"]) as opened:
        with pytest.raises(PassedOverError):
            await opened.ask()
    assert opened.failures[-1] == "passed_over"
    assert not opened.column("SELECT 1 FROM waits")
    assert not opened.run.stop.is_set


async def test_an_optional_role_over_its_own_cap_does_not_stop_the_run(dispatch, provider):
    async with dispatch(optional=["engineer"], limits="budget_usd = 0.0001") as opened:
        with pytest.raises(PassedOverError, match="budget_usd"):
            await opened.ask()
    assert not opened.run.stop.is_set
