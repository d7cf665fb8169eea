"""From a parent to a measured proposal: duplicates, repairs, stages, markers and the archive."""

import shutil

import pytest

from harness.paths import EXAMPLE_TASK
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, envelope
from tests.support.terminal import PROGRAM, TASK, costing, proposes

pytestmark = pytest.mark.slow


def proposes_edit(old, new, path="program.py"):
    """Return a proposal that makes one replacement."""
    return envelope("propose", edits=[{"path": path, "old": old, "new": new}])


def count_evaluations(terminal):
    return terminal.query("SELECT count(*) FROM steps WHERE name LIKE '%/evaluate'")[0][0]


def test_a_duplicate_is_neither_evaluated_nor_judged_in_this_run_or_the_next(terminal, provider):
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, envelope("reject"))
    terminal.run("--no-sandbox", width=2)
    terminal.run("--no-sandbox")
    assert sorted(terminal.fates) == ["duplicate", "duplicate", "rejected"]
    assert count_evaluations(terminal) == 1
    assert len(provider.sent_to(REVIEWER)) == 1


def test_there_is_one_repair_turn_for_an_edit_or_a_build_that_failed(terminal, provider):
    provider.script(
        ENGINEER, proposes_edit("absent", ""), costing(90), proposes("1/0"), proposes("2/0"), ABSTAIN
    )
    assert terminal.run("--no-sandbox", generations=2).json["best_score"] == 90
    prompts = [prompt_of(request) for request in provider.sent_to(ENGINEER)]
    assert terminal.fates == ["promoted", "invalid"]
    assert len(prompts) == 4
    assert "occurs nowhere" in prompts[1]
    assert "ZeroDivisionError" in prompts[3]


def test_a_candidate_short_of_a_cheap_stage_never_reaches_the_scorer(terminal, provider):
    shutil.copy(terminal.task / "score.py", terminal.task / "quick.py")
    terminal.change("score.py", "valid = ", 'assert result["cost"] < 500\nvalid = ')
    (terminal.task / "task.toml").write_text(
        TASK + '[[stages]]\ncommand = ["python", "-S", "quick.py"]\nthreshold = 120'
    )
    provider.script(ENGINEER, costing(500))
    terminal.run("--no-sandbox")
    assert len(provider.requests) == 1  # it has no fault to repair
    assert terminal.query("SELECT status, detail FROM candidates WHERE lane") == [
        ("invalid", "the stage 1 step gave 500, short of its threshold")
    ]


def test_a_stuck_search_builds_on_a_runner_up_and_the_judges_see_all_that_differs_from_the_leader(
    terminal, provider
):
    def engineer(request):
        return proposes_edit("COST = 101", "COST = 60") if "is a runner-up" in prompt_of(request) else ABSTAIN

    provider.script(ENGINEER, costing(101, "2 * n"), engineer)
    assert terminal.run("--no-sandbox", "--patience", 12, generations=12).json["best_score"] == 60
    assert terminal.fates[:3] == ["not_better", "abstained", "abstained"]
    assert "-    return n + n\n+    return 2 * n" in prompt_of(provider.sent_to(FALSIFIER)[0])


def test_briefs_stay_bounded_however_long_the_campaign_and_however_many_the_files(terminal, provider):
    terminal.change("task.toml", '["program.py"]', '["program.py", "*.c"]')
    for number in range(30):
        (terminal.task / f"{number}.c").write_text("// filler\n" * 1000)
    provider.script(ENGINEER, envelope("abstain", why="Long. " * 1000))
    terminal.run("--no-sandbox", "--patience", 30, generations=30)
    sizes = [len(prompt_of(request)) for request in provider.requests]
    assert max(sizes) == max(sizes[:13])
    assert max(sizes) < 220_000
    assert "Editable, but not shown" in prompt_of(provider.requests[0])


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (proposes_edit("COST = 100", "COST = 9"), "promoted"),
        (proposes_edit("n + n", "2 * n"), "bad_edit"),
        (costing(9), "bad_edit"),
    ],
)
def test_evolve_block_markers_bind(terminal, provider, edit, status):
    marked = PROGRAM.replace("COST = 100", "# EVOLVE-BLOCK-START\nCOST = 100\n# EVOLVE-BLOCK-END")
    (terminal.task / "program.py").write_bytes(marked.replace("\n", "\r\n").encode())
    provider.script(ENGINEER, edit)
    terminal.run("--no-sandbox")
    assert terminal.fates == [status]


def test_a_truncated_carry_is_killed_by_a_case_which_then_stops_the_next_with_no_judge(terminal, provider):
    terminal.task = EXAMPLE_TASK
    loop = "    for i in range(N):\n        chain.append((B[i],))"
    skips_two_bits = proposes_edit(loop, loop.replace("(N)", "(2, N)"), "circuit.py")
    skips_one_bit = proposes_edit(loop, loop.replace("(N)", "(1, N)"), "circuit.py")
    provider.script(ENGINEER, skips_two_bits, skips_one_bit, ABSTAIN)
    provider.script(FALSIFIER, envelope("kill", cases=["1 4294967290"]))
    terminal.run(generations=2)
    assert terminal.fates == ["killed", "invalid"]
    assert [request["model"] for request in provider.requests] == [ENGINEER, FALSIFIER, ENGINEER, ENGINEER]
