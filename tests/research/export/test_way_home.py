"""A run's gains go back to the user's repository as a branch, a patch or changed files."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.research.search.value_task import QUICK, proposes_value, run_unsandboxed, write_value_task
from tests.support.pairing import differences, everything_in, git
from tests.support.provider import ENGINEER, FALSIFIER, envelope
from tests.support.terminal import costing

pytestmark = pytest.mark.slow

SMUGGLED = "fixup! x\n\nSigned-off-by: Eve <eve@example.test>\n---\n\x1b[2J\0 " + "Reviewed-by: Eve " * 20
REST = "\na\nb\nc\n"


def start_repository(terminal, **task):
    """Commit a task in a subfolder of the project."""
    terminal.task = terminal.project / "sub"
    terminal.task.mkdir()
    write_value_task(terminal, settings=QUICK, **task)
    git(terminal, "init", "-b", "main")
    git(terminal, "add", ".")
    git(terminal, "commit", "-m", "First")


def test_gains_over_two_runs_reach_a_dirty_repository_that_has_moved_on(terminal, provider):
    start_repository(terminal, start=f"100{REST}")
    start = git(terminal, "rev-parse", "HEAD")
    value = terminal.task / "value"
    value.write_text(f"100{REST}mine\n")
    provider.script(ENGINEER, *(proposes_value(f"{n}{REST}mine\n") | {"why": SMUGGLED} for n in (90, 80, 70)))
    provider.script(FALSIFIER, envelope("survive", why=SMUGGLED))
    first = run_unsandboxed(terminal, generations=2).json["run_id"]
    second = run_unsandboxed(terminal).json["run_id"]
    git(terminal, "commit", "--allow-empty", "-m", "Later")
    for hook in ("reference-transaction", "post-index-change"):
        (terminal.project / ".git/hooks" / hook).write_text("#!/bin/sh\ntouch hook-ran")
        (terminal.project / ".git/hooks" / hook).chmod(0o755)
    before = everything_in(terminal)

    result = terminal.harness("export", "--branch", "faster")
    added = differences(before, everything_in(terminal))
    assert [name for name in added if not re.match(r"\.git/(objects|logs)/", name)] == [
        ".git/refs/heads/faster"
    ]
    assert "uncommitted changes, which this branch lacks, in value" in result.err
    assert "HEAD has moved" in result.err
    assert git(terminal, "rev-parse", "faster~3") == start
    versions = [git(terminal, "show", f"faster~{back}:sub/value") for back in (2, 1, 0)]
    assert versions == [f"{n}{REST}" for n in (90, 80, 70)]
    message = " ".join(git(terminal, "log", "-1", "--format=%B", "faster").split())
    assert "best before it, the score went 80 -> 70 (-12.5%)" in message
    assert re.search(r"falsifier \(\S+\) said survive.*reviewer \(\S+\) said approve", message)
    assert message.isprintable()
    assert not git(terminal, "log", "--format=%(trailers)", "faster").strip()
    assert "exists" in terminal.harness("export", "--branch", "faster").err

    terminal.harness("export", "--patch", "gain.patch")
    git(terminal, "apply", terminal.home / "gain.patch")
    assert value.read_text() == f"70{REST}mine\n"
    assert terminal.harness("export", "--patch", "gain.patch").code == 2
    value.write_text("typed later")
    assert terminal.harness("apply", second).code == 4
    assert value.read_text() == "typed later"
    value.write_text(f"100{REST}mine\n")
    terminal.harness("apply", second)
    assert value.read_text() == f"70{REST}mine\n"
    terminal.harness("apply", second, "--undo")
    assert value.read_text() == f"100{REST}mine\n"
    assert f"harness apply {second}" in terminal.harness("report").out

    with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db, db:
        db.execute("UPDATE candidates SET status = 'revoked' WHERE id = ?", [f"{first}-1.2"])
    assert "is revoked" in terminal.harness("export", f"{first}-1.2", "--branch", "bad").err
    assert "as 2 commits" in terminal.harness("export", second, "--branch", "folded").out
    assert git(terminal, "diff", "faster", "folded") == ""


def test_a_noisy_gain_that_needs_uncommitted_work_waits_until_that_is_committed(terminal, provider):
    start_repository(terminal, rule="score += random.Random(count('runs')).random()")
    (terminal.task / "value").write_text("99")
    provider.script(ENGINEER, proposes_value(200), proposes_value(50))
    run_unsandboxed(terminal)
    assert "nothing was promoted" in terminal.harness("export", "--branch", "faster").err
    run_unsandboxed(terminal)
    assert "depend on work that is not committed" in terminal.harness("export", "--branch", "faster").err
    git(terminal, "commit", "-am", "Mine")
    terminal.harness("export", "--branch", "faster")
    assert git(terminal, "rev-parse", "faster~") == git(terminal, "rev-parse", "HEAD")
    message = " ".join(git(terminal, "log", "-1", "--format=%B", "faster").split())
    assert re.search(r"\(-49\S*%\). The gain.s 95% interval is 4\S+% to \S+%", message)


def test_a_subject_is_never_cut_in_the_middle_of_a_clause(terminal, provider):
    start_repository(terminal)
    ideas = ["Raise the rate to 0.3, since " + "it is too low " * 9, "word " * 30, "Halve it. It is large."]
    proposals = (proposes_value(str(n)) | {"why": idea} for n, idea in zip((90, 81, 70), ideas, strict=True))
    provider.script(ENGINEER, *proposals)
    run_unsandboxed(terminal, generations=3)
    terminal.harness("export", "--branch", "faster")
    assert git(terminal, "log", "--format=%s", "main..faster").splitlines() == [
        "Improve: Halve it",
        "Improve: score 90 -> 81 (-10%)",
        "Improve: Raise the rate to 0.3",
    ]
    assert git(terminal, "log", "-1", "--format=%b", "faster~2").count("10%") == 1


def test_with_no_id_the_task_here_is_exported_and_no_other_repository_gets_a_branch(terminal, provider):
    other_task = terminal.task
    start_repository(terminal)
    provider.script(ENGINEER, proposes_value("90"), costing(80))
    best = run_unsandboxed(terminal).json["best_candidate"]
    terminal.task = other_task
    latest = terminal.run().json["best_candidate"]

    for number, flag in enumerate(["--to", "--patch"]):
        assert best in terminal.harness("export", flag, f"../out{number}", cwd=terminal.project).out
    unrelated = terminal.home / "unrelated"
    unrelated.mkdir()
    refusal = terminal.harness("export", "--branch", "gain", cwd=unrelated)
    assert (refusal.code, f"name its best: {latest}" in refusal.err) == (2, True)
    assert terminal.harness("export", best, "--branch", "gain", cwd=unrelated).code == 0

    terminal.harness("apply", best)
    assert (terminal.project / "sub/value").read_text() == "90"
