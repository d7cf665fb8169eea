"""What briefs say of the search so far, the user's notes, fresh advice, and the repair of a near miss."""

import json
import platform
import re

import pytest

from tests.support.dispatch import table_text
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, Provider, Raw, envelope
from tests.support.terminal import INPUTS, PROGRAM, SECRET, TASK, Terminal, costing, proposes, write_task

pytestmark = pytest.mark.slow

DISSECTOR = "acme/dissector"
NOTE = "Use no <b>tables</b>."


def edits(old, new):
    return envelope("propose", edits=[{"path": "program.py", "old": old, "new": new}])


def printing(cost, double, words):
    """A proposal whose code does not hold what it prints."""
    return proposes(
        PROGRAM.replace("100", str(cost)).replace("n + n", double) + f"print({words!r}.upper())\n"
    )


def prompts(provider, model=ENGINEER):
    return [prompt_of(request) for request in provider.sent_to(model)]


def add_dissector(terminal):
    (terminal.task / "agents").mkdir()
    (terminal.task / "agents/dissector.md").write_text("---\nevery: 10\n---\nYou are the dissector.")
    terminal.routes.write_text(table_text(extra=f'[routes.dissector]\nchain = ["openrouter:{DISSECTOR}"]'))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A gain, a near miss that is repaired into a gain, a near miss that stays one, and an abstention."""
    with Provider() as provider:
        terminal = Terminal(tmp_path_factory.mktemp("story"), provider)
        (terminal.task / "holdout/answer").unlink()
        terminal.change("task.toml", 'hidden = ["holdout/"]\n', "")
        terminal.change("program.py", "COST = 100", "COST = 100\nprint('original'.upper())")
        add_dissector(terminal)
        provider.script(
            DISSECTOR,
            envelope("direct", lessons=["Long. " * 80] * 16, directions=["Go north."]),
            envelope("direct", lessons=["Long. " * 80] * 16, directions=["Go south."]),
        )
        provider.script(
            ENGINEER,
            printing(90, "n + n", "first gain"),
            printing(80, "3 * n", "tripled"),
            edits("3 * n", "2 * n"),
            printing(70, "4 * n", "quadrupled"),
            edits("4 * n", "5 * n"),
            ABSTAIN,
        )
        provider.script(FALSIFIER, envelope("survive", why="Its optimiser dies."), envelope("survive"))
        provider.script(REVIEWER, envelope("approve", why="Only the fallback ran."), envelope("approve"))
        for arguments in (["Never in force."], ["--clear", NOTE]):
            assert terminal.harness("steer", *arguments, "--task", terminal.task).code == 0
        terminal.result = terminal.run("--no-sandbox", generations=4)
        terminal.provider = provider
    return terminal


def test_the_engineer_is_told_the_machine_the_money_and_how_its_parent_ran(story):
    first, second, *_ = prompts(story.provider)
    assert re.search(r"- Cores: [1-9]", first)
    assert f"- Python {platform.python_version()}, with no NumPy" in first  # the build has -S
    assert "ORIGINAL" in first
    assert re.search(r"It ran for \d+\.\d\d of the 30 seconds allowed", second)
    assert "FIRST GAIN" in second
    assert re.search(r"The run has \$9\.\d+ left, and room for about 3 candidates", second)
    assert "likely to be its last candidate" in prompts(story.provider)[-1]


def test_the_engineer_is_told_the_promotions_and_what_the_judges_said_in_passing_them(story):
    second = prompts(story.provider)[1]
    assert "- Score 90: " in second
    assert "The falsifier (survive): Its optimiser dies." in second
    assert "The reviewer (approve): Only the fallback ran." in second


def test_a_near_miss_gets_one_repair_that_goes_on_from_its_changes(story):
    assert story.fates == ["promoted", "promoted", "invalid", "abstained"], story.result.err
    assert story.result.json["best_score"] == 80
    repair = prompts(story.provider)[2].partition("# Your first try failed")[2]
    for fact in ("+    return 3 * n", "checked [1, 2, 3, 4, 5]", "of the 30 seconds allowed", "TRIPLED"):
        assert fact in repair


def test_after_a_failed_repair_the_next_brief_has_the_code_and_the_output(story):
    last = prompts(story.provider)[-1]
    assert "+    return 5 * n" in last
    assert "It printed: QUADRUPLED" in last


def test_a_promotion_brings_advice_forward_once_and_ends_the_direction_that_it_carried_out(story):
    directions = [re.findall(r"Go \w+", prompt) for prompt in prompts(story.provider)]
    assert directions == [["Go north"], ["Go south"], ["Go south"], [], [], []]
    assert len(prompts(story.provider, DISSECTOR)) == 2


def test_an_assignment_stores_no_text_of_the_brief(story):
    assert max(len(row) for (row,) in story.query("SELECT result FROM steps WHERE kind = 'assignment'")) < 800


def test_a_note_reaches_every_role_and_the_report(story):
    for model in (ENGINEER, DISSECTOR, FALSIFIER, REVIEWER):
        assert [prompt.count(NOTE) for prompt in prompts(story.provider, model)[:2]] == [1, 1]
    assert story.harness("steer", "--clear", "After the run.").code == 0
    [note] = story.harness("report", "--json").json["steering"]
    assert note["text"] == NOTE
    assert note["given_at"] <= note["ended_at"]
    [folder] = (story.ledger / "runs").iterdir()
    assert json.loads((folder / "report.json").read_text())["steering"][0]["ended_at"] is None
    assert NOTE in (folder / "report.txt").read_text()
    assert "tables" in (folder / "report.md").read_text()
    assert "Use no &lt;b&gt;tables" in (folder / "report.html").read_text()


def test_failed_tests_get_a_repair_and_a_resume_with_a_new_note_pays_for_nothing_twice(terminal, provider):
    check = 'assert "FORBIDDEN" not in open("program.py").read()\n'
    tests = '[test]\ncommand = ["python", "-S", "check.py"]\n'
    write_task(terminal.task, **{"task.toml": TASK + tests, "check.py": check})
    provider.script(ENGINEER, costing("50 # FORBIDDEN"), edits("50 # FORBIDDEN", "60"))
    provider.script(REVIEWER, Raw(401), envelope("approve"))
    assert terminal.run("--no-sandbox").code == 4
    assert terminal.harness("steer", NOTE).code == 0
    assert terminal.resume().json["best_score"] == 60
    models = [request["model"] for request in provider.requests]
    assert models == [ENGINEER, ENGINEER, FALSIFIER, REVIEWER, REVIEWER]
    assert "the tests exited with code 1" in prompts(provider)[1]


def test_with_hidden_inputs_no_brief_has_what_a_program_printed_and_a_resume_asks_the_same(
    terminal, provider
):
    inputs = INPUTS + 'open(os.environ["HARNESS_IN"] + "/secret", "w").write(open("holdout/answer").read())\n'
    write_task(terminal.task, **{"inputs.py": inputs})
    leaky = PROGRAM + 'print(open(os.environ["HARNESS_IN"] + "/secret").read())\n'
    wrong = proposes(leaky.replace("n + n", "n"))
    provider.script(ENGINEER, proposes(leaky.replace("100", "90")), wrong, wrong, Raw(401), ABSTAIN)
    assert terminal.run("--no-sandbox", generations=3).code == 4
    assert terminal.harness("steer", NOTE).code == 0
    assert terminal.resume().code == 0
    assert terminal.fates == ["promoted", "invalid", "abstained"]
    assert terminal.query(f"SELECT 1 FROM steps WHERE result LIKE '%{SECRET}%'")
    assert SECRET not in json.dumps(provider.requests)
    assert prompts(provider)[-1] == prompts(provider)[-2]


def test_no_proposer_reads_an_imported_evaluator_through_a_judge_a_traceback_or_its_output(
    terminal, provider
):
    evaluator = f"""\
import runpy
def evaluate(path):
    print("{SECRET}")
    value = runpy.run_path(path)["f"]() + len("{SECRET}")
    return {{"combined_score": value}}
"""
    terminal.task = terminal.project
    (terminal.task / "evaluator.py").write_text(evaluator)
    (terminal.task / "initial_program.py").write_text("def f(): return 1\n")
    replies = [proposes(f"def f(): return {value}\n", "initial_program.py") for value in (2, 3, "1 / 0")]
    provider.script(ENGINEER, *replies, ABSTAIN)
    provider.script(FALSIFIER, envelope("survive", why=SECRET), envelope("kill", why=SECRET))
    provider.script(REVIEWER, envelope("approve", why=SECRET))
    result = terminal.run("--no-sandbox", generations=4)
    assert terminal.fates == ["promoted", "killed", "invalid", "abstained"], result.err
    assert "ZeroDivisionError" in prompts(provider)[-1]
    assert "[a line of the evaluator]" in prompts(provider)[-1]
    assert SECRET not in "".join(prompts(provider))


def test_a_near_miss_gets_no_repair_if_there_is_nothing_to_go_on(terminal, provider):
    provider.script(ENGINEER, costing(50, "n"))
    terminal.change("score.py", 'f"checked {numbers}"', '""')
    terminal.run("--no-sandbox")
    assert (terminal.fates, len(provider.requests)) == (["invalid"], 1)


def test_a_direction_that_gained_nothing_has_been_carried_out_too_and_stays_so_after_a_resume(
    terminal, provider
):
    add_dissector(terminal)
    provider.script(DISSECTOR, envelope("direct", lessons=[], directions=["Go north.", "Go south."]))
    provider.script(ENGINEER, costing(101), ABSTAIN, Raw(401), ABSTAIN)
    assert terminal.run("--no-sandbox", generations=5).code == 4
    assert terminal.resume().code == 0
    directions = [re.findall(r"Go (\w+)", prompt) for prompt in prompts(provider)]
    assert directions == [["north"], *[["south"]] * 5]
