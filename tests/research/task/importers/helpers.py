"""Running a sample task through the command line."""

from tests.research.task.importers.sample_tasks import run_returning
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, envelope
from tests.support.terminal import never_repairing


def write_imported_task(terminal, files):
    """Make these files the terminal's task. Configs get a byte order mark, which importers must accept."""
    terminal.task = terminal.home / "theirs"
    for name, text in files.items():
        encoding = "utf-8-sig" if name.endswith(("yaml", "json")) else "utf-8"
        (terminal.task / name).parent.mkdir(parents=True, exist_ok=True)
        (terminal.task / name).write_text(text, encoding=encoding)


def run_task(terminal, provider, files, candidate=None, *flags):
    """Run the task. The engineer proposes `candidate` in place of the program's `run`, or else abstains."""
    write_imported_task(terminal, files)
    if candidate:
        edit = {"path": next(iter(files)), "old": run_returning(1), "new": candidate}
        provider.script(ENGINEER, never_repairing(envelope("propose", edits=[edit])))
    else:
        provider.script(ENGINEER, ABSTAIN)
    return terminal.run(*flags)


def baseline_of(terminal, provider, files):
    """Run the task with no candidate, and return the original program's score."""
    result = run_task(terminal, provider, files)
    assert result.code == 0, result.err
    return result.json["baseline_score"]


def all_prompts(provider):
    return "".join(map(prompt_of, provider.requests))
