"""export, where the ledger is, and what a terminal shows."""

import os
import pty
from contextlib import suppress

from tests.provider import ENGINEER, Says, envelope
from tests.user import PROGRAM, costing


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


def test_a_ledger_from_a_newer_release_is_refused_untouched(user, provider):
    provider.script(ENGINEER, envelope("abstain"))
    user.run()
    user.query("PRAGMA user_version = 999")
    before = (user.ledger / "ledger.db").read_bytes()
    result = user.harness("report")
    assert (result.code, (user.ledger / "ledger.db").read_bytes()) == (2, before)
    assert "upgrade harness" in result.err


def test_a_terminal_shows_live_progress_and_a_models_words_stay_text(user, provider):
    provider.script(ENGINEER, Says(costing(90) | {"why": "[/bold] \x1b]0;title\x07 :smile:"}, delay=1))
    user.environment["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    arguments = ("run", user.task, "--routes", user.routes, "--budget", 5, "--generations", 1, "--width", 1)
    process = user.start(*arguments, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 65536):
            shown += chunk
    os.close(screen)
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
