"""What a candidate changed: its diff from another, its files, and edits that could not be applied."""

from functools import lru_cache
from pathlib import Path

from harness.files import File
from harness.ledger import lineage, steps
from harness.ledger.candidate_repo import CandidateRepo
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.outputs import is_stored_output, with_output_folder
from harness.ledger.reader import LedgerReader
from harness.ledger.steps import StoredEdit
from harness.text import clip
from harness.workspace.commits import patch_between

_MAX_DIFF_CHARACTERS = 50_000
_CACHED_DIFFS = 500
_CACHED_PROGRAMS = 8


def diff_between(reader: LedgerReader, before: Candidate | None, after: Candidate) -> str:
    """Return the start of the diff between two candidates. Empty if either has no files."""
    if before and before.commit_id and after.commit_id:
        return _cached_diff(reader.repository.folder, before.commit_id, after.commit_id)
    return ""


def changed_files(reader: LedgerReader, candidate: Candidate) -> dict[str, File]:
    """Return the files that a candidate has added or changed since the user's own program, and its output."""
    if not candidate.commit_id:
        return {}
    original = lineage.original_of(reader.db, candidate)
    return _cached_files(reader.repository.folder, str(original.commit_id), candidate.commit_id)


def patch_of(reader: LedgerReader, candidate: Candidate) -> bytes:
    """Return a patch from the user's own program to a candidate's code."""
    commits = [str(lineage.original_of(reader.db, candidate).commit_id), str(candidate.commit_id)]
    changed = {name for name in reader.repository.changed(*commits) if not is_stored_output(name)}
    before, after = (reader.repository.read(commit, changed.__contains__) for commit in commits)
    return patch_between(before, after)


def failed_edits(reader: LedgerReader, candidate: Candidate) -> list[StoredEdit]:
    """List the edits of a candidate's last proposal, if they could not be applied."""
    if candidate.status != CandidateStatus.BAD_EDIT:
        return []
    return steps.last_edits_below(reader.db, candidate.run_id, candidate.step)


@lru_cache(maxsize=_CACHED_DIFFS)
def _cached_diff(repository: Path, before: str, after: str) -> str:
    return clip(CandidateRepo(repository).diff(before, after), _MAX_DIFF_CHARACTERS)


@lru_cache(maxsize=_CACHED_PROGRAMS)
def _cached_files(folder: Path, before: str, after: str) -> dict[str, File]:
    repository = CandidateRepo(folder)
    changed = set(repository.changed(before, after))
    files = repository.read(after, lambda name: name in changed or is_stored_output(name))
    return dict(with_output_folder(files))
