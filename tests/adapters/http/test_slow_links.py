"""How a link's latency changes its place in the chain."""

from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, Raw, Says


async def test_a_slow_link_goes_last_and_is_still_used_if_the_rest_fail(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=0.1))
    provider.script(BACKUP, ABSTAIN, Raw(404))
    async with dispatch(engineer=(ENGINEER, BACKUP), limits="slow_seconds = 0.05") as opened:
        answered = [(await opened.ask()).link.model for _ in range(5)]
        assert answered == [ENGINEER, ENGINEER, ENGINEER, BACKUP, ENGINEER]
        assert opened.failures == ["slow", "slow", "unavailable"]
