"""How candidates that are lost or passed over count towards a stop."""

import pytest

from harness.errors import FailClosedError
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.runs import NewRun
from harness.research.limits import SearchLimits
from harness.research.roles import load_roles
from harness.research.search.stall import Stall
from harness.research.search.stop_rules import StopRules
from harness.routing.table import load_table
from harness.runtime.context import open_run


@pytest.fixture
def play(terminal):
    """End one candidate with each status in turn, and return how many the rules admitted."""

    async def play(statuses, patience=100):
        limits = SearchLimits(width=1, patience=patience)
        roles = load_roles(terminal.task, load_table(terminal.routes, terminal.environment))
        async with open_run(terminal.ledger, NewRun("research", str(terminal.task), budget=1)) as run:
            stall = Stall(run=run, mode="real", roles=roles, limits=limits, budget=1, before_resume=[])
            rules = StopRules(
                limits,
                stall=stall,
                seconds_used=0,
                describe_target_met=lambda: None,
                is_replaced=lambda _: False,
            )
            for admitted, status in enumerate(statuses):
                if not await rules.admit(admitted + 1):
                    return admitted
                record = Candidate("id", run.id, "lineage", status=CandidateStatus(status), detail="HTTP 400")
                rules.count_outcome(record)
        return len(statuses)

    return play


async def test_five_refused_in_a_row_fail_the_run_closed_with_the_cause(play):
    with pytest.raises(FailClosedError, match=r"5 candidates in a row were lost .*: HTTP 400"):
        await play(["refused", "refused", "passed_over", "refused", "refused", "refused"])


async def test_an_answer_resets_the_count_of_those_refused(play):
    assert await play([*["refused"] * 4, "abstained", *["refused"] * 4]) == 9


@pytest.mark.parametrize("between", ["refused", "passed_over"])
async def test_the_count_of_those_dropped_is_neither_raised_nor_reset(play, between):
    assert await play(["dropped", between, "dropped"]) == 3
    with pytest.raises(FailClosedError, match="3 candidates in a row were dropped"):
        await play(["dropped", between, "dropped", between, "dropped"])


async def test_one_that_is_passed_over_uses_no_patience(play):
    assert await play(["abstained", "passed_over", "abstained", "abstained"], patience=2) == 3
