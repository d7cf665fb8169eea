"""export, where the ledger is, and what a terminal shows."""

import os
import pty
import re
from contextlib import suppress

from tests.provider import ENGINEER, FALSIFIER, Says, envelope
from tests.user import PROGRAM, costing


def read_to_the_end(screen):
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 65536):
            shown += chunk
    os.close(screen)
    return shown


def test_export_writes_the_best_and_overwrites_nothing(user, provider):
    provider.script(ENGINEER, costing(90), costing(95))
    run_id = user.run(generations=2).json["run_id"]
    assert "promoted, score 90" in user.harness("export", "--to", "best").out
    assert (user.home / "best/program.py").read_text() == PROGRAM.replace("100", "90")
    assert not (user.home / "best/holdout").exists()
    assert user.harness("export", "--to", user.task).code == 2
    assert (user.task / "program.py").read_text() == PROGRAM
    assert "not better, score 95" in user.harness("export", f"{run_id}-1.2", "--to", "other").out
    assert user.harness("export", "nobody", "--to", "third").code == 2
    assert user.harness("report", "nothing").code == 2


def test_with_no_runs_there_is_a_message_and_no_new_ledger(user):
    result = user.harness("report", "--format", "json")
    assert (result.code, user.ledger.exists()) == (2, False)
    assert "no runs yet" in result.json["error"]


def test_changing_folder_inside_a_workspace_keeps_its_ledger(user, provider):
    del user.environment["HARNESS_LEDGER"]
    for name in ("routes", "ledger"):
        (user.home / name).mkdir()
    provider.script(ENGINEER, envelope("abstain"))
    run_id = user.run().json["run_id"]
    assert run_id in user.harness("report", cwd=user.task).out
    assert (user.ledger / "runs" / run_id).is_dir()


def test_a_terminal_shows_live_progress_and_a_models_words_stay_text(user, provider):
    provider.script(ENGINEER, Says(costing(90) | {"why": "[/bold] \x1b]0;title\x07 :smile:"}, delay=1))
    user.environment["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    arguments = ("run", user.task, "--routes", user.routes, "--budget", 5, "--generations", 1, "--width", 1)
    process = user.start(*arguments, stdout=terminal, stderr=terminal)
    os.close(terminal)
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


def test_a_narrow_terminal_loses_no_figure_and_breaks_no_id(user, provider):
    provider.script(ENGINEER, Says(costing(90), reports=()))
    provider.script(FALSIFIER, Says(envelope("survive"), reports=("tokens",)))
    run_id = user.run("--no-sandbox").json["run_id"]
    wide = user.harness("report", "--by", "run").out.partition("Spend by run")[2].partition("Funnel")[0]
    user.environment |= {"COLUMNS": "60", "TERM": "xterm"}
    screen, terminal = pty.openpty()
    with user.start("report", "--by", "run", stdout=terminal):
        os.close(terminal)
        narrow = re.sub("\x1b.*?m", "", read_to_the_end(screen).decode())
    assert set(re.findall(rf"{run_id}|[$\d][\d.,]+", wide)) <= set(narrow.split())


def test_a_campaign_compares_no_scores_across_a_change_of_scorer(user, provider):
    provider.script(ENGINEER, costing(80), costing(70))
    user.run("--no-sandbox")
    user.change("score.py", 'result["cost"]', 'result["cost"] * 10')
    user.run("--no-sandbox")
    shown = user.harness("report", "--task", user.task).out
    assert ("800 -> 700" in shown, "the scorer or program changed" in shown) == (True, True)
