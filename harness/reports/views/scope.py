"""Working out a report's scope from what the user asked for."""

from harness.errors import ConfigError
from harness.ledger import runs
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope, runs_in


def resolve_scope(
    reader: LedgerReader,
    *,
    run_id: str | None = None,
    task: str | None = None,
    since: float | None = None,
    everything: bool = False,
) -> Scope:
    """Return the scope that the options name. With none of them, that is the latest run."""
    if task:
        return _task_scope(reader, task, since)
    if not run_id and (everything or since is not None):
        return Scope(since=since)
    run = runs.find(reader.db, run_id)
    if run:
        return scope_of(run)
    if run_id:
        raise ConfigError(f"no such run in {reader.folder}; --all lists them, and a task takes --task")
    return Scope()


def scope_of(run: RunRow) -> Scope:
    return Scope(run_id=run.id, mode=run.book)


def _task_scope(reader: LedgerReader, task: str, since: float | None) -> Scope:
    """Return the scope of a task's real runs, or of its rehearsals if it has only been rehearsed."""
    for mode in ("real", "rehearsal"):
        if runs_in(reader.db, Scope(task=task, mode=mode)):
            return Scope(task=task, since=since, mode=mode)
    raise ConfigError(f"{task} has no runs in {reader.folder}")
