"""kill -9 at every write of a candidate whose roles all use tools."""

import signal
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from tests.support.formats import Tool, tool_results
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER, Provider, finish
from tests.support.terminal import Terminal

TURNS = {
    ENGINEER: [
        Tool("edit", {"path": "program.py", "old": "COST = 100", "new": "COST = 90"}),
        # If this were run twice on one copy, or not at all, the score would show it.
        Tool("run", {"command": "sed -i 's/^COST = .*/& - 1/' program.py"}),
        Tool("evaluate", {}),
        finish("propose"),
    ],
    FALSIFIER: [Tool("read", {"path": "program.py"}), finish("survive", cases=[])],
    REVIEWER: [finish("approve")],
}


def start(terminal, **options):
    if terminal.ledger.joinpath("ledger.db").exists() and terminal.query("SELECT 1 FROM runs"):
        return terminal.start("resume", "--json", **options)
    limits = ("--budget", 5, "--generations", 1, "--width", 1, "--no-sandbox")
    return terminal.start("run", terminal.task, "--routes", terminal.routes, *limits, "--json", **options)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_at_every_write_buys_no_turn_twice(tmp_path, when):
    turn_count = sum(map(len, TURNS.values()))
    for write in count(2):  # the first makes the ledger
        with Provider() as server:
            for model, turns in TURNS.items():
                server.script_turns(model, lambda request, turns=turns: turns[len(tool_results(request))])
            (home := tmp_path / str(write)).mkdir()
            terminal = Terminal(home, server)
            dying = [sys.executable, Path(__file__).with_name("dying.py"), str(write), when]
            if (code := terminal.finish(start(terminal, under=dying)).code) == 0:
                break
            assert code == -signal.SIGKILL

            assert terminal.finish(start(terminal)).json["best_score"] == 89, write
            bases = Counter(basis for (basis,) in terminal.query("SELECT basis FROM settlements"))
            assert bases["billed"] == turn_count, write
            assert len(server.requests) <= turn_count + bases["assumed"] <= turn_count + 1, write
            assert server.bill <= terminal.spent, write
    assert write > 4 * turn_count
    print(f"killed {when} each of {write - 2} writes")
