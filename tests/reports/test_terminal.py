"""What a real terminal shows: the live panel, and a report that must fit its width."""

import os
import pty
import re

import pytest

from tests.support.provider import ENGINEER, FALSIFIER, Says, envelope
from tests.support.terminal import costing, read_to_the_end

pytestmark = pytest.mark.slow


def test_a_terminal_shows_live_progress_and_a_models_words_stay_text(terminal, provider):
    provider.script(ENGINEER, Says(costing(90) | {"why": "[/bold] \x1b]0;title\x07 :smile:"}, delay=1))
    terminal.environment["TERM"] = "xterm"
    screen, tty = pty.openpty()
    limits = ("--budget", 5, "--generations", 1, "--width", 1)
    process = terminal.start(
        "run", terminal.task, "--routes", terminal.routes, *limits, stdout=tty, stderr=tty
    )
    os.close(tty)
    output = read_to_the_end(screen)
    assert process.wait() == 0
    for expected in (
        "Lane 1",
        "generation 1: engineer",
        "held, of $5.00",
        "100 -> 90 (-10%)",
        "[/bold]",
        ":smile:",
    ):
        assert expected in output.decode()
    assert b"\x1b]0;" not in output


def test_a_narrow_terminal_loses_no_figure_and_breaks_no_id(terminal, provider):
    provider.script(ENGINEER, Says(costing(90), reports=()))
    provider.script(FALSIFIER, Says(envelope("survive"), reports=("tokens",)))
    run_id = terminal.run("--no-sandbox").json["run_id"]
    wide_report = terminal.harness("report", "--by", "run").out
    wide_table = wide_report.partition("Spend by run")[2].partition("Funnel")[0]
    ids_and_figures = set(re.findall(rf"{run_id}|[$\d][\d.,]+", wide_table))

    terminal.environment |= {"COLUMNS": "60", "TERM": "xterm"}
    screen, tty = pty.openpty()
    with terminal.start("report", "--by", "run", stdout=tty):
        os.close(tty)
        narrow = re.sub("\x1b.*?m", "", read_to_the_end(screen).decode())
    assert ids_and_figures <= set(narrow.split())


def test_a_run_ends_with_one_screen_that_counts_its_faults_and_says_what_to_do(terminal, provider):
    provider.script(ENGINEER, "No envelope.", costing(90) | {"why": "Cheaper. " * 50}, costing(80))
    terminal.environment |= {"COLUMNS": "100", "TERM": "xterm"}
    screen, tty = pty.openpty()
    limits = ("--budget", 5, "--generations", 2, "--width", 1)
    with terminal.start("run", terminal.task, "--routes", terminal.routes, *limits, stdout=tty):
        os.close(tty)
        closing = re.sub("\x1b.*?m", "", read_to_the_end(screen).decode())
    assert len(closing.splitlines()) <= 20
    assert "100 -> 80 (-20%)" in closing
    assert re.search(r"(?s)Faults +1 attempt failed.* lost.*Next +harness export.*harness report", closing)
