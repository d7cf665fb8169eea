"""Research roles that work in turns: `evaluate`, unfinished calls, repairs, the history and the old code."""

import pytest

from harness.files import File, write_files
from tests.support.dispatch import table_text
from tests.support.formats import Tool, prompt_of, tool_results
from tests.support.provider import BACKUP, ENGINEER, FALSIFIER, REVIEWER, Provider, Raw, finish
from tests.support.terminal import INPUTS, PROGRAM, SECRET, Terminal, write_task

pytestmark = pytest.mark.slow

EVALUATE = Tool("evaluate", {})


def edit(old, new, path="program.py"):
    return Tool("edit", {"path": path, "old": old, "new": new})


def run(command):
    return Tool("run", {"command": command})


def told(provider, model):
    """Every distinct result that a model's tools gave, in order."""
    return list(dict.fromkeys(text for request in provider.sent_to(model) for text in tool_results(request)))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """An unfinished gain that is promoted, a repair that gets no verdict, and a call with nothing to show."""
    with Provider() as provider:
        terminal = Terminal(tmp_path_factory.mktemp("story"), provider)
        (terminal.task / "holdout/answer").unlink()
        terminal.change("task.toml", 'hidden = ["holdout/"]\n', "")
        terminal.routes.write_text(table_text(limits="max_turns = 3"))
        provider.script_turns(
            ENGINEER,
            [
                edit("COST = 100", "COST = 90\nprint(6 * 7)"),
                edit("n + n", "n + n if n != 99 else 0"),
                EVALUATE,
            ],
            [edit("COST = 90", "COST = 95"), EVALUATE],
            edit("COST = 95", "COST = 1"),
            run('cd "$HARNESS_HISTORY"; cat index.md */*; touch new'),
            [edit("COST = 90", "COST = 80 +"), edit("def double", "# kept\ndef double"), finish("propose")],
            [edit("80 +", "80"), finish("propose")],
            edit("print", "pass", "score.py"),
            run("true"),
            run("true"),
        )
        provider.script_turns(
            FALSIFIER,
            [
                run("grep -h ^COST program.py $HARNESS_BEFORE/program.py"),
                Tool("evaluate", {"cases": ["7", "x", "99"]}),
            ],
            finish("survive"),
            run("true"),
        )
        provider.script_turns(REVIEWER, finish("approve", why="Sound enough."))
        terminal.result = terminal.run(generations=3)
        terminal.provider = provider
    return terminal


def test_an_unfinished_calls_best_version_is_judged_and_a_judge_with_no_verdict_passes_nothing(story):
    rows = story.query("SELECT status, score FROM candidates WHERE lane")
    assert rows == [("promoted", 90), ("dropped", 80), ("dropped", None)], story.result.err


def test_an_unfinished_candidate_is_marked_for_the_judges_and_in_the_report(story):
    assert "# The engineer did not finish" in prompt_of(story.provider.sent_to(REVIEWER)[0])
    assert "Unfinished" in story.harness("report").out


def test_a_dropped_candidate_has_its_cause(story):
    judged, empty = (
        detail for (detail,) in story.query("SELECT detail FROM candidates WHERE status = 'dropped'")
    )
    assert judged.startswith("the falsifier did not finish")
    assert empty.startswith("the engineer did not finish")


def test_evaluate_gives_the_score_beside_the_parents_with_the_feedback_and_output(story):
    evaluation = told(story.provider, ENGINEER)[1]
    assert "a score of 90. The parent's is 100" in evaluation
    assert "checked [1, 2, 3, 4, 5]" in evaluation
    assert "It printed:\n42" in evaluation


def test_the_falsifier_learns_which_cases_are_usable_and_which_only_the_candidate_fails(story):
    evaluation = told(story.provider, FALSIFIER)[1]
    assert "valid without your cases" in evaluation
    assert 'passes these cases: ["7"]' in evaluation
    assert 'the parent fails them too: ["x"]' in evaluation
    assert 'an earlier version passes: ["99"]' in evaluation


def test_a_judge_has_the_leaders_files_beside_the_candidates(story):
    assert "COST = 90\nCOST = 100" in told(story.provider, FALSIFIER)[0]


def test_the_history_has_the_diff_and_the_judges_reasons_and_is_read_only(story):
    (history,) = (text for text in told(story.provider, ENGINEER) if "# Earlier candidates" in text)
    assert "| promoted | 90 |" in history
    assert "+COST = 90" in history
    assert "Sound enough." in history
    assert "cannot touch" in history


def test_a_repair_keeps_the_work_of_the_first_try(story):
    assert "+# kept" in prompt_of(story.provider.sent_to(FALSIFIER)[-1])


def test_with_hidden_inputs_nothing_that_a_candidate_prints_or_writes_reaches_a_tool(terminal, provider):
    inputs = INPUTS + 'open(os.environ["HARNESS_IN"] + "/secret", "w").write(open("holdout/answer").read())\n'
    scorer = (
        'import json, os\nsaid = open(os.environ["HARNESS_OUT"] + "/r").read()\n'
        'print(json.dumps({"valid": True, "score": 1, "feedback": said, "metrics": {"said": said}}))\n'
    )
    write_task(terminal.task, **{"inputs.py": inputs, "score.py": scorer})
    secret = 'open(os.environ["HARNESS_IN"] + "/secret").read()'
    provider.script_turns(
        ENGINEER,
        [edit("", f"{PROGRAM}raise ValueError({secret})"), EVALUATE],
        [edit("", PROGRAM.replace('"cost": COST', f'"cost": {secret}') + f"print({secret})"), EVALUATE],
        finish("propose"),
        run('cat "$HARNESS_HISTORY"/*/* holdout/answer'),
        finish("abstain"),
    )
    terminal.run(generations=2)
    results = "\n".join(told(provider, ENGINEER))
    assert "with ValueError at program.py" in results
    assert "Outcome: not_better" in results
    assert SECRET not in results


def test_a_candidate_by_vendors_that_leave_no_independent_falsifier_is_the_only_loss(terminal, provider):
    terminal.routes.write_text(
        table_text(engineer=(ENGINEER, BACKUP), falsifier=("acme/other", "bolt/other"))
    )
    provider.script_turns(
        ENGINEER, edit("COST = 100", "COST = 90"), Raw(404, {"error": {"message": "Gone."}})
    )
    provider.script_turns(BACKUP, [edit("COST = 90", "COST = 80"), finish("propose")], finish("abstain"))
    for model in ("acme/other", "bolt/other"):
        provider.script(model, "Never asked.")
    result = terminal.run(generations=2)
    assert (result.code, terminal.fates) == (0, ["dropped", "abstained"]), result.err
    assert "no falsifier is independent" in result.err


def test_in_a_repository_evaluate_runs_the_tests_and_a_judge_can_import_the_old_code(terminal, provider):
    bench = '[bench]\ncommand = ["python", "perf.py"]\nmetric = "cost"\n'
    files = {
        "task.toml": f'{bench}[test]\ncommand = ["python", "check.py"]\n',
        "src/lib/__init__.py": "COST = 100\nANSWER = 42\n",
        "pyproject.toml": "",
        "perf.py": "import lib\nprint('cost:', lib.COST)\n",
        "check.py": "import lib\nassert lib.ANSWER == 42\n",
    }
    terminal.task = terminal.project
    write_files(terminal.task, {name: File(text.encode()) for name, text in files.items()})
    provider.script_turns(
        ENGINEER,
        [edit("", "COST = 90\nANSWER = 0\n", "src/lib/__init__.py"), EVALUATE],
        [edit("ANSWER = 0", "ANSWER = 42", "src/lib/__init__.py"), finish("propose")],
    )
    provider.script_turns(
        FALSIFIER, run("python perf.py; cd $HARNESS_BEFORE; python perf.py"), finish("kill")
    )
    result = terminal.run()
    assert terminal.fates == ["killed"], result.err
    assert "It fails the tests" in told(provider, ENGINEER)[1]
    assert "cost: 90\ncost: 100" in told(provider, FALSIFIER)[0]
