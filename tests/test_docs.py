"""What the docs show stays true: the commands parse, the links lead somewhere, and the Python runs."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from harness.cli.app import app
from tests.support.dispatch import table_text
from tests.support.provider import BACKUP, KEY, Raw

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


COMMANDS = [
    line
    for page in PAGES
    for block in blocks(page, "sh")
    for line in re.findall(r"(?m)(?:^|[ /])harness ([^>\n]*)", block)
]


def test_every_command_and_option_that_is_shown_exists():
    assert len(COMMANDS) > 40
    for line in COMMANDS:
        command = typer.main.get_command(app)
        words = shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("harness", words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def run_python(terminal, program, folder):
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=folder, env=terminal.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_python_pages_research_runs_out_of_money_resumes_and_makes_a_branch(terminal):
    research = blocks(ROOT / "docs/python.md", "python")[0]
    assert terminal.harness("init", "demo", "--example", "library").code == 0
    task = terminal.home / "demo/task"
    commit = "git init -q && git add -A && git -c user.name=u -c user.email=u@example.com commit -qm Start"
    subprocess.run(commit, shell=True, cwd=task, env=terminal.environment, check=True)
    printed = run_python(terminal, research, task)
    assert re.search(r"(?s)promoted [\d.]+ .*\ncompleted .*\nthe branch faster, as ", printed)
    [log] = terminal.ledger.glob("runs/*/log.jsonl")
    assert '"event": "resumed"' in log.read_text()


def test_the_python_pages_session_and_adapter_run(terminal, provider):
    _, program, adapter = blocks(page := ROOT / "docs/python.md", "python")
    entry_point, table = blocks(page, "toml")
    assert terminal.harness("init", "new").code == 0
    (terminal.home / "new/routes/default.toml").write_text(
        table_text(extra=f'[routes.review]\nchain = ["openrouter:{BACKUP}"]')
    )
    provider.script(BACKUP, "It is not safe.")
    assert re.match("It is not safe.*\nsession .* 1\n", run_python(terminal, program, terminal.home / "new"))

    (package := terminal.home / "site/acme-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        entry_point.replace("project.entry-points.", "").replace('"', "")
    )
    (terminal.home / "site/acme_adapter.py").write_text(adapter)
    terminal.environment |= {
        "PYTHONPATH": str(package.parent),
        "ACME_API_KEY": KEY,
        "ACME_BASE_URL": provider.url,
    }
    terminal.routes.write_text(table)
    provider.pages["/generate"] = Raw(200, {"output": "Fine.", "in": 9, "out": 1})
    assert terminal.delegate("review", "Well?").json["text"] == "Fine."
