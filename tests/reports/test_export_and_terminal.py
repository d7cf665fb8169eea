"""export, where the ledger is, and what a terminal shows."""

import os
import pty
import re
from contextlib import suppress

import pytest

from tests.support.provider import ENGINEER, FALSIFIER, Says, envelope
from tests.support.terminal import PROGRAM, costing

pytestmark = pytest.mark.slow


def read_to_the_end(screen):
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 65536):
            shown += chunk
    os.close(screen)
    return shown


def test_export_writes_the_best_and_overwrites_nothing(terminal, provider):
    provider.script(ENGINEER, costing(90), costing(95))
    run_id = terminal.run(generations=2).json["run_id"]
    assert "promoted, score 90" in terminal.harness("export", "--to", "best").out
    assert (terminal.home / "best/program.py").read_text() == PROGRAM.replace("100", "90")
    assert not (terminal.home / "best/holdout").exists()
    assert terminal.harness("export", "--to", terminal.task).code == 2
    assert (terminal.task / "program.py").read_text() == PROGRAM
    assert "not better, score 95" in terminal.harness("export", f"{run_id}-1.2", "--to", "other").out
    assert terminal.harness("export", "nobody", "--to", "third").code == 2
    assert terminal.harness("report", "nothing").code == 2


def test_with_no_runs_there_is_a_message_and_no_new_ledger(terminal):
    result = terminal.harness("report", "--format", "json")
    assert result.code == 2
    assert terminal.ledger.exists() is False
    assert "no runs yet" in result.json["error"]


def test_changing_folder_inside_a_workspace_keeps_its_ledger(terminal, provider):
    del terminal.environment["HARNESS_LEDGER"]
    for name in ("routes", "ledger"):
        (terminal.home / name).mkdir()
    provider.script(ENGINEER, envelope("abstain"))
    run_id = terminal.run().json["run_id"]
    assert run_id in terminal.harness("report", cwd=terminal.task).out
    assert (terminal.ledger / "runs" / run_id).is_dir()


def test_a_terminal_shows_live_progress_and_a_models_words_stay_text(terminal, provider):
    provider.script(ENGINEER, Says(costing(90) | {"why": "[/bold] \x1b]0;title\x07 :smile:"}, delay=1))
    terminal.environment["TERM"] = "xterm"
    screen, tty = pty.openpty()
    arguments = (
        "run",
        terminal.task,
        "--routes",
        terminal.routes,
        "--budget",
        5,
        "--generations",
        1,
        "--width",
        1,
    )
    process = terminal.start(*arguments, stdout=tty, stderr=tty)
    os.close(tty)
    shown = read_to_the_end(screen)
    assert process.wait() == 0
    for expected in (
        "Lane 1",
        "generation 1: engineer",
        "held, of $5.00",
        "100 -> 90 (-10%)",
        "[/bold]",
        ":smile:",
    ):
        assert expected in shown.decode()
    assert b"\x1b]0;" not in shown


def test_a_narrow_terminal_loses_no_figure_and_breaks_no_id(terminal, provider):
    provider.script(ENGINEER, Says(costing(90), reports=()))
    provider.script(FALSIFIER, Says(envelope("survive"), reports=("tokens",)))
    run_id = terminal.run("--no-sandbox").json["run_id"]
    wide = terminal.harness("report", "--by", "run").out.partition("Spend by run")[2].partition("Funnel")[0]
    terminal.environment |= {"COLUMNS": "60", "TERM": "xterm"}
    screen, tty = pty.openpty()
    with terminal.start("report", "--by", "run", stdout=tty):
        os.close(tty)
        narrow = re.sub("\x1b.*?m", "", read_to_the_end(screen).decode())
    assert set(re.findall(rf"{run_id}|[$\d][\d.,]+", wide)) <= set(narrow.split())


def test_a_campaign_compares_no_scores_across_a_change_of_scorer(terminal, provider):
    provider.script(ENGINEER, costing(80), costing(70))
    terminal.run("--no-sandbox")
    terminal.change("score.py", 'result["cost"]', 'result["cost"] * 10')
    terminal.run("--no-sandbox")
    shown = terminal.harness("report", "--task", terminal.task).out
    assert "800 -> 700" in shown
    assert "the scorer or program changed" in shown
