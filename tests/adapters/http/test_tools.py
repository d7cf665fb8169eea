from tests.adapters.http.turns import READ, ask_in_turns
from tests.support.formats import tool_results
from tests.support.provider import ENGINEER, finish


async def test_a(dispatch, provider):
    provider.script_turns(ENGINEER, ["Hm.", READ, READ], READ, finish("abstain"))
    async with dispatch(limits="max_turns = 9") as d:
        answer = await ask_in_turns(d)
        assert answer.envelope.decision == "abstain"
        assert d.spent() == provider.bill
        assert len(tool_results(provider.requests[-1])) == 3
