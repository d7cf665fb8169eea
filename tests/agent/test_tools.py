"""What each tool does, as the model sees it."""

import pytest

from tests.support.formats import Tool, tool_results
from tests.support.provider import ENGINEER, FALSIFIER, KEY, finish


def run(command):
    return Tool("run", {"command": command})


def read(path, **lines):
    return Tool("read", {"path": path, **lines})


def edit(old, new, path="a.py"):
    return Tool("edit", {"path": path, "old": old, "new": new})


@pytest.fixture
def results_of(roles, provider):
    async def use(*calls, **options):
        provider.script_turns(ENGINEER, list(calls), finish("abstain"))
        await roles.ask(**options)
        return tool_results(provider.requests[-1])

    return use


async def test_read_shows_lines_and_lists_folders(results_of):
    part, listing = await results_of(read("a.py", start=2, end=9), read("."))
    assert part.startswith("Lines 2 to 2 of 2:")
    assert "\ny = 2\n" in part
    assert "x = 1" not in part
    assert "a.py\ntest_a.py" in listing


async def test_a_long_file_and_long_output_are_clipped(results_of):
    output, file = await results_of(run("seq 100000 | tee $TMPDIR/numbers"), read("$TMPDIR/numbers"))
    assert len(output) < 11_000
    assert "100000" in output
    assert len(file) < 25_000
    assert "of 100000:" in file


async def test_a_command_sees_edits_and_tells_its_status(results_of):
    _, output = await results_of(edit("x = 1", "x = 7"), run("cat a.py; echo oops >&2; exit 3"))
    assert "exited with code 3" in output
    assert "x = 7\ny = 2\noops" in output


async def test_python_sees_an_edit_of_the_same_size_in_the_same_second(results_of):
    show = run("python3 -c 'import a; print(a.x * 111)'")
    *_, output = await results_of(show, edit("x = 1", "x = 7"), show)
    assert "777" in output


async def test_a_command_cannot_change_what_is_not_editable(results_of):
    changed, shown = await results_of(run("echo pass > test_a.py"), read("test_a.py"))
    assert "put back: test_a.py" in changed
    assert "import a" in shown


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (Tool("delete", {}), "there is no tool 'delete'"),
        (Tool("run", b'{"command": "touch b.py'), "bad arguments"),
        (Tool("run", {"cmd": "ls"}), "bad arguments"),
        (run("echo \0"), "bad arguments"),
        (read("b.py"), "no b.py"),
        (read("a.py", start=5), "it has 2"),
        (read("../../laid-out"), "outside the copy"),
        (edit("z", "w"), "occurs nowhere"),
        (edit(" = ", "="), "more than once"),
        (edit("", "pass", "test_a.py"), "not editable"),
        (edit("", "pass", "../b.py"), "not editable"),
        (edit("", "pass", "$TMPDIR/b.py"), "with a command"),
        (edit("", "pass", "a.py/b.py"), "both a file and a folder"),
    ],
)
async def test_a_bad_call_gets_an_error_as_its_result(results_of, call, error):
    (result,) = await results_of(call)
    assert result.startswith("Error: ")
    assert error in result


async def test_no_link_leads_a_tool_out_of_the_copy(results_of, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").write_text("not for models")
    results = await results_of(
        run(f"ln -s {outside} out; mkfifo pipe; cat {outside}/private {tmp_path}/ledger/ledger.db"),
        read("out/private"),
        read("pipe"),
        edit("", "written", "out/private"),
        read("out/private"),
    )
    assert "not for models" not in "".join(results)
    assert "SQLite" not in results[0]
    assert results[2].startswith("Error: ")
    assert "written" in results[4]
    assert (outside / "private").read_text() == "not for models"


async def test_a_command_that_removes_the_copy_loses_no_edit(results_of):
    *_, shown = await results_of(
        edit("x = 1", "x = 7"), run("cd ..; mv work gone; ln -s / work"), read("a.py")
    )
    assert "x = 7" in shown


async def test_a_key_in_output_reaches_no_model(results_of):
    (output,) = await results_of(run(f"printf %s%s {KEY[:5]} {KEY[5:]}"))
    assert "[OPENROUTER_API_KEY]" in output
    assert KEY not in output


async def test_the_history_can_be_read_but_not_written(results_of, tmp_path):
    (history := tmp_path / "history").mkdir()
    (history / "index.md").write_text("earlier work")
    shown, output = await results_of(
        read("$HARNESS_HISTORY/index.md"), run("cd $HARNESS_HISTORY; cat *; echo > index.md"), history=history
    )
    assert "earlier work" in shown
    assert "earlier work" in output
    assert (history / "index.md").read_text() == "earlier work"


async def test_a_judge_cannot_edit_or_quote_what_it_wrote(roles, provider):
    forged = {"evidence": [{"kind": "file", "ref": "a.py", "text": "cheat()"}], "cases": []}
    provider.script_turns(
        FALSIFIER,
        [edit("x = 1", "cheat()"), run("echo 'cheat()' >> a.py")],
        finish("kill", **forged),
        finish("survive", cases=[]),
    )
    answer = await roles.ask("falsifier")
    edited, _, finished = tool_results(provider.requests[-1])
    assert "there is no tool 'edit'" in edited
    assert "the text is not in a.py" in finished
    assert answer.envelope.decision == "survive"
