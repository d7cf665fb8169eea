"""A git repository with unfinished work in it, and scripted replies for the pair roles."""

import subprocess

from tests.support.provider import envelope

CHECK = "grep -q 'a + b' sum.py"
"""A check that passes until `sum.py` is broken."""


def git(terminal, *arguments):
    """Run git in the terminal's project, and return what it prints."""
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.test"]
    process = subprocess.run(
        ["git", *identity, *arguments],
        cwd=terminal.project,
        env=terminal.environment,
        check=True,
        capture_output=True,
        text=True,
    )
    return process.stdout


def make_repository(terminal):
    """Make one commit, and then a staged edit, a new file, an ignored file and a secret one."""
    files = {
        "sum.py": b"def add(a, b):\r\n    return a + b\r\n",
        "old.txt": b"old\n",
        ".gitignore": b"*.log\n",
    }
    for name, content in files.items():
        (terminal.project / name).write_bytes(content)
    git(terminal, "init", "-b", "main")
    git(terminal, "add", ".")
    git(terminal, "commit", "-m", "First")
    (terminal.project / "sum.py").write_bytes(files["sum.py"] + b"# my own note\r\n")
    git(terminal, "add", "sum.py")
    for name in ("draft.txt", "build.log", ".env"):
        (terminal.project / name).write_text(f"unfinished {name}")


def everything_in(terminal):
    """The content of every file in the project, git's own included."""
    paths = [path for path in terminal.project.rglob("*") if path.is_file()]
    return {str(path.relative_to(terminal.project)): path.read_bytes() for path in paths}


def differences(before, after):
    """The names of the files that were added, changed or deleted."""
    return sorted({name for name, _ in before.items() ^ after.items()})


def a_plan(step="Add sub to sum.py."):
    """A planner's reply, with one step."""
    return envelope(
        "plan",
        goal="Subtract.",
        approach="A new function.",
        testing="Call it.",
        files_to_change=["sum.py"],
        steps=[step],
        risks_and_edge_cases=[],
        out_of_scope=[],
    )


def plan_review(problem=None):
    """A plan reviewer's reply. It approves, unless it is given a problem."""
    finding = {"problem": problem, "recommendation": "Say so.", "confidence": 0.9}
    return envelope(
        "revise" if problem else "approve",
        findings=[finding] if problem else [],
        summary="Read.",
        open_questions=[],
        residual_risks=[],
    )


def implemented(*edits, deleted=()):
    """An implementer's reply. Each edit is a path, its old text and its new text."""
    return envelope(
        "done",
        edits=[{"path": path, "old": old, "new": new} for path, old, new in edits],
        deleted=list(deleted),
        files_touched=["invented.py"],
        steps_completed=["All."],
        verification="It passes.",
        deviations=[],
    )


def judged(problem=None):
    """An implementation reviewer's reply. It accepts, unless it is given a problem."""
    if not problem:
        return envelope("acceptable", summary="Read.", fixes=[])
    fix = {"file": "sum.py", "line": 1, "problem": problem, "correction": "Mend it."}
    return envelope("unacceptable", summary="Read.", fixes=[fix])
