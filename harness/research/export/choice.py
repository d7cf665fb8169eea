"""Finding the candidate to export, what it changed, and the promotions that led to it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.errors import ConfigError
from harness.files import File, Files
from harness.ledger import campaign, candidates, runs
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.outputs import (
    code_of,
    is_in_output_folder,
    is_stored_output,
    output_of,
    with_output_folder,
)
from harness.ledger.runs import RunRow
from harness.ledger.store import Ledger
from harness.paths import nearest_workspace
from harness.workspace.changes import FileChanges


@dataclass(frozen=True)
class Promotion:
    """A candidate that became the best, and the leader that it followed in its own run."""

    candidate: Candidate
    previous: Candidate


@dataclass(frozen=True)
class ChosenCandidate:
    """The candidate that a command names, with its run."""

    ledger: Ledger
    candidate: Candidate
    run: RunRow

    @cached_property
    def original(self) -> Files:
        """The task's files as the run found them."""
        return code_of(self.ledger.repository.read(self._original_commit(self.candidate)))

    @property
    def files(self) -> dict[str, File]:
        """The task's files with the candidate's changes."""
        files = {**self.original, **self.changes_of(self.candidate)}
        return {name: file for name, file in files.items() if file}

    @property
    def task_folder(self) -> Path:
        """The user's own folder. Raises `ConfigError` if it has gone."""
        folder = Path(self.run.task)
        if not folder.is_dir():
            raise ConfigError(f"{folder} is no longer there; use --to DIR or --patch FILE")
        return folder

    def changes_of(self, candidate: Candidate) -> FileChanges:
        """How a candidate's program differs from the user's own. Its output takes the place of `output/`."""
        # One that is built on an earlier run's candidate is stored among the files that that run found.
        root = candidate
        while root.lane is not None:
            root = self._find(root.parent_id)
        commit = str(candidate.commit_id)
        repository = self.ledger.repository
        changed = repository.changed(self._original_commit(root), commit)
        names = {name for name in changed if not is_stored_output(name)}
        files = repository.read(commit, lambda name: name in names or is_stored_output(name))
        if output_of(files):
            names.update(filter(is_in_output_folder, self.original))
        return {**dict.fromkeys(names), **with_output_folder(files)}

    def promotions(self) -> list[Promotion]:
        """The promotions that still stand on the way to the candidate, over all runs and oldest first.

        Raises `ConfigError` unless they end with the candidate's own program, which both judges have passed.
        """
        advice = "harness export --to DIR writes any candidate's files"
        last = self.candidate
        if last.status == CandidateStatus.BASELINE:
            if not last.parent_id:
                raise ConfigError(f"nothing was promoted in run {last.run_id}, so there is no change to take")
            last = self._find(last.parent_id)
        if last.status != CandidateStatus.PROMOTED:
            raise ConfigError(f"{last.id} is {last.status.replace('_', ' ')}, and not promoted; {advice}")
        return self._promotions_up_to(last)

    def _promotions_up_to(self, last: Candidate) -> list[Promotion]:
        leaders = self.ledger.database.call(candidates.leaders, last.run_id)
        leaders = [leader for leader in leaders if (leader.rank or 0) <= (last.rank or 0)]
        earlier_best = leaders[0].parent_id
        promotions = self._promotions_up_to(self._find(earlier_best)) if earlier_best else []
        return promotions + list(map(Promotion, leaders[1:], leaders))

    def _original_commit(self, candidate: Candidate) -> str:
        return str(self.ledger.database.call(candidates.ever_led, candidate.run_id)[0].commit_id)

    def _find(self, candidate_id: str | None) -> Candidate:
        candidate = self.ledger.database.call(candidates.find, str(candidate_id))
        assert candidate
        return candidate


def choose(ledger: Ledger, wanted: str | None) -> ChosenCandidate:
    """Find `wanted`: a candidate's id, or a run's id for its best.

    None is the best of the latest task. Tasks at the current folder come first, unless that is the top of a
    workspace, from which tasks are run wherever they lie.
    """
    near = None if Path.cwd() == nearest_workspace() else Path.cwd()
    candidate = (
        _find_candidate(ledger, wanted) if wanted else ledger.database.call(campaign.latest_best, near)
    )
    if candidate is None and not wanted:
        raise ConfigError(f"no run in {ledger.folder} has a score yet: start one, or name another --ledger")
    if candidate is None:
        advice = "harness report --all lists the runs, and harness show RUN its candidates"
        raise ConfigError(f"no such candidate or run in {ledger.folder}; {advice}")
    if candidate.commit_id is None:
        raise ConfigError(f"{candidate.id} has no files: its outcome is {candidate.status}")
    run = ledger.database.call(runs.find, candidate.run_id)
    assert run
    return ChosenCandidate(ledger, candidate, run)


def _find_candidate(ledger: Ledger, wanted: str) -> Candidate | None:
    candidate = ledger.database.call(candidates.find, wanted)
    if candidate:
        return candidate
    leaders = ledger.database.call(candidates.leaders, wanted)
    return leaders[-1] if leaders else None
