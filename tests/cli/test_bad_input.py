"""Bad input is refused with its cause, and files as people save them read like clean ones."""

import codecs
import json

import pytest

from tests.support.provider import ENGINEER, KEY
from tests.support.terminal import PROGRAM, write_task


@pytest.mark.parametrize(
    ("break_input", "arguments", "cause"),
    [
        (None, ["--budget", ""], "no budget"),
        (None, ["--budget", "-5"], "not an amount"),
        (None, ["--width", "0"], "--width"),
        (None, ["--minutes", "nan"], "minutes"),
        (None, ["--wait", "-1"], "wait must be a number of minutes"),
        (None, ["--wait", "nan"], "wait must be a number of minutes"),
        (None, ["--wait", "inf"], "wait must be a number of minutes"),
        (None, ["--wait", "2h"], "--wait"),
        (None, ["--widht", "2"], "--width"),
        (None, ["--routes", "nowhere"], "cli, default, local"),
        (None, ["--ledger", "/dev/null/ledger"], "cannot open the ledger"),
        (lambda terminal: terminal.routes.write_text("[routes"), [], "routes.toml: not valid TOML"),
        (lambda terminal: (terminal.task / "task.toml").unlink(), [], "task.toml: not found"),
        (
            lambda terminal: write_task(terminal.task, **{"agents/reviewer.md": "Judge."}),
            [],
            "reviewer.md: a contract",
        ),
        (lambda terminal: terminal.change("program.py", "n + n", "n"), [], "no valid score: checked"),
        (lambda terminal: terminal.change("score.py", "valid =", "1/0; valid ="), [], "ZeroDivisionError"),
        (lambda terminal: terminal.change("score.py", "json.dumps", "str"), [], "the scorer's last line"),
        (lambda terminal: terminal.change("task.toml", '["python"', '["pythn"'), [], "pythn"),
        (
            lambda terminal: terminal.change("task.toml", "goal", 'python = "/no/python"\ngoal'),
            [],
            "was not found",
        ),
        (
            lambda terminal: write_task(terminal.task, **{"run.sh": KEY}),
            [],
            "run.sh holds the value of OPENROUTER_API_KEY",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_2_names_the_cause_and_spends_nothing(
    terminal, provider, break_input, arguments, cause
):
    if break_input:
        break_input(terminal)
    result = terminal.run(*arguments)
    assert result.code == 2
    assert provider.requests == []
    assert cause in result.err
    assert cause in result.json["error"]


def test_files_saved_on_windows_give_the_same_run_and_keep_their_line_ends(terminal, provider):
    write_task(terminal.task, **{"agents/engineer.md": "---\nmode: write\n---\nSois bref, s'il te plaît.\n"})
    task_files = [terminal.task / name for name in ("task.toml", "program.py", "agents/engineer.md")]
    for path in [terminal.routes, *task_files]:
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    edit = {"path": "./program.py", "old": "os\nCOST = 100\n", "new": "os\nCOST = 5\n"}
    evidence = [{"kind": "file", "ref": "program.py", "text": PROGRAM[:40]}]
    provider.script(
        ENGINEER, json.dumps({"decision": "propose", "why": "é", "evidence": evidence, "edits": [edit]})
    )
    assert terminal.run().json["best_score"] == 5
    terminal.harness("export", "--to", "best")
    original = (terminal.task / "program.py").read_bytes()
    assert (terminal.home / "best/program.py").read_bytes() == original.replace(b"100", b"5")
