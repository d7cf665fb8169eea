"""Making a branch in the user's repository, with a commit for each promotion.

The branch begins at the commit on which the run began, so that it holds what was measured. It begins at HEAD
if that has more of the work that was uncommitted then, or if only HEAD can take the changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import ConfigError
from harness.ledger.run_settings import Checkout, RunSettings
from harness.research.export.choice import ChosenCandidate
from harness.research.export.message import commit_message
from harness.text import one_line
from harness.workspace.changes import FileChanges
from harness.workspace.commits import CommittedFiles, ConflictError, UserRepository

_SHORT_ID = 12


@dataclass(frozen=True, kw_only=True)
class NewBranch:
    """A branch that has been made."""

    commits: int
    base: str
    """The short id of the commit that it begins at."""
    notes: list[str]
    """What the user should know before merging it."""


@dataclass(frozen=True)
class _Base:
    """A commit at which the branch could begin."""

    files: CommittedFiles
    lacks: list[str]
    """The files whose uncommitted changes the run had, and this commit has not."""


def export_branch(choice: ChosenCandidate, name: str) -> NewBranch:
    """Make the branch `name`. Nothing else in the repository changes, but for new objects."""
    promotions = choice.promotions()
    repository = UserRepository.holding(choice.task_folder)
    repository.check_new_branch(name)
    checkout = RunSettings.of(choice.run).checkout
    changes = [choice.changes_of(promotion.candidate) for promotion in promotions]
    base, trees = _build_trees(_possible_bases(choice, repository, checkout, changes[-1]), choice, changes)

    commit = base.files.commit
    is_start = checkout is not None and commit == checkout.commit
    caveats = []
    if base.lacks:
        names = one_line(", ".join(base.lacks))
        caveats.append(f"It was measured with uncommitted changes, which this branch lacks, in {names}.")
    if checkout and not is_start:
        caveats.append(f"The run began at another commit than this branch, {checkout.commit[:_SHORT_ID]}.")
    for promotion, tree in zip(promotions, trees, strict=True):
        message = choice.ledger.database.call(commit_message, promotion, caveats)
        commit = repository.commit(tree, commit, message)
    repository.create_branch(name, commit)

    notes = list(caveats)
    if base.files.commit != repository.find_commit("HEAD"):
        notes.append("HEAD has moved since the run began, so merge or rebase the branch, and measure again.")
    if not repository.has_identity:
        notes.append("Git has no user.name or user.email, so the commits' author is harness.")
    return NewBranch(commits=len(trees), base=base.files.commit[:_SHORT_ID], notes=notes)


def _possible_bases(
    choice: ChosenCandidate, repository: UserRepository, checkout: Checkout | None, changes: FileChanges
) -> list[_Base]:
    """The run's own commit and HEAD, where they exist. The one nearest to what was measured comes first."""
    found = map(repository.find_commit, [checkout.commit, "HEAD"] if checkout else ["HEAD"])
    commits = [repository.files_of(commit) for commit in dict.fromkeys(found) if commit]
    if not commits:
        raise ConfigError(
            f"{repository.root} has no commit for a branch to begin at: make one, or use --patch FILE"
        )
    original = choice.original

    def lacks(files: CommittedFiles, name: str) -> bool:
        if name in original:
            return not files.has(name, original[name])
        # It was deleted, or else it is hidden or secret, and the ledger does not have it.
        return files.entry(name) is not None and files.entry(name) == commits[0].entry(name)

    names = sorted({*(checkout.uncommitted if checkout else ()), *(changes.keys() & original)})
    bases = [_Base(files, [name for name in names if lacks(files, name)]) for files in commits]
    return sorted(bases, key=lambda base: len(base.lacks))


def _build_trees(
    bases: Sequence[_Base], choice: ChosenCandidate, changes: Sequence[FileChanges]
) -> tuple[_Base, list[str]]:
    """Return the first base that takes every promotion's changes, with a tree for each promotion."""
    conflicts = []
    for base in bases:
        try:
            return base, [base.files.tree_with(each, made_to=choice.original) for each in changes]
        except ConflictError as error:
            conflicts.append(error)
    raise ConfigError(
        f"no branch was made, as the changes to {conflicts[0]} depend on work that is not committed. "
        f"Commit that and export again, or use --patch FILE or harness apply {choice.run.id}"
    )
