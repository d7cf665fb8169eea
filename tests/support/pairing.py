"""A git repository with unfinished work in it, and what each role might say about it."""

import subprocess

from tests.support.provider import envelope

CHECK = "grep -q 'a + b' sum.py"


def git(terminal, *words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.test"]
    options = {
        "cwd": terminal.project,
        "env": terminal.environment,
        "check": True,
        "capture_output": True,
        "text": True,
    }
    return subprocess.run(["git", *identity, *words], **options).stdout


def make_repository(terminal):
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
    """With git's own files."""
    return {
        str(p.relative_to(terminal.project)): p.read_bytes()
        for p in terminal.project.rglob("*")
        if p.is_file()
    }


def differences(before, after):
    return sorted({name for name, _ in before.items() ^ after.items()})


def a_plan(step="Add sub to sum.py."):
    lists = {"files_to_change": ["sum.py"], "steps": [step], "risks_and_edge_cases": [], "out_of_scope": []}
    return envelope("plan", goal="Subtract.", approach="A new function.", testing="Call it.", **lists)


def plan_review(problem=None):
    findings = [{"problem": problem, "recommendation": "Say so.", "confidence": 0.9}] * bool(problem)
    more = {"summary": "Read.", "open_questions": [], "residual_risks": []}
    return envelope("revise" if problem else "approve", findings=findings, **more)


def implemented(*edits, deleted=()):
    claim = {
        "files_touched": ["invented.py"],
        "steps_completed": ["All."],
        "verification": "It passes.",
        "deviations": [],
    }
    edits = [dict(zip(("path", "old", "new"), edit, strict=True)) for edit in edits]
    return envelope("done", edits=edits, deleted=list(deleted), **claim)


def judged(problem=None):
    fixes = [{"file": "sum.py", "line": 1, "problem": problem, "correction": "Mend it."}] * bool(problem)
    return envelope("unacceptable" if problem else "acceptable", summary="Read.", fixes=fixes)
