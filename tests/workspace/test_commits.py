"""Commits in a repository of the user's, and patches."""

import pytest

from harness.errors import ConfigError
from harness.files import File
from harness.workspace.commits import ConflictError, UserRepository, patch_between
from tests.support.pairing import git

BEFORE = {"run": File(b"a\r\nb\r\n", executable=True), "old": File(b"old\n")}
CHANGES = {"run": File(b"a\r\nc\r\n"), "old": None, "new é/x": File(b"#!/bin/sh\n")}


@pytest.fixture
def repository(terminal, monkeypatch):
    """A repository under autocrlf, whose user git cannot name."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(terminal.home / "none"))
    git(terminal, "init", "-b", "main")
    git(terminal, "config", "core.autocrlf", "true")
    git(terminal, "config", "user.useConfigOnly", "true")
    for name, file in BEFORE.items():
        (terminal.project / name).write_bytes(file.content)
    (terminal.project / "run").chmod(0o755)
    git(terminal, "add", ".")
    git(terminal, "commit", "-m", "First")
    return UserRepository.holding(terminal.project)


def test_a_commit_from_a_linked_worktree_keeps_modes_and_line_endings(terminal, repository):
    git(terminal, "worktree", "add", "../linked")
    linked = UserRepository.holding(terminal.home / "linked")
    head = linked.find_commit("HEAD")
    tree = linked.files_of(head).tree_with(CHANGES, made_to=BEFORE)
    linked.create_branch("ours", linked.commit(tree, head, "Ours"))
    files = repository.files_of("ours")
    assert {name: entry.mode for name, entry in files.entries.items()} == {
        "run": "100755",
        "new é/x": "100755",
    }
    assert repository.git.output("show", "ours:run") == b"a\nc\n"
    assert git(terminal, "log", "-1", "--format=%an", "ours") == "harness\n"


def test_a_patch_applies_under_autocrlf(terminal, repository):
    after = {name: file for name, file in CHANGES.items() if file}
    (terminal.home / "p").write_bytes(patch_between(BEFORE, after))
    git(terminal, "apply", "../p")
    assert (terminal.project / "run").read_bytes() == b"a\r\nc\r\n"
    assert not (terminal.project / "old").exists()


@pytest.mark.parametrize("name", ["untracked", "old"])
def test_a_change_to_what_was_never_committed_is_a_conflict(repository, name):
    with pytest.raises(ConflictError):
        repository.files_of("HEAD").tree_with({name: File(b"ours\n")}, made_to={name: File(b"theirs\n")})


def test_a_file_with_a_filter_is_refused_and_the_filter_is_not_run(terminal, repository):
    (terminal.project / ".gitattributes").write_text("x filter=crypt")
    git(terminal, "config", "filter.crypt.clean", "touch ran")
    with pytest.raises(ConfigError, match="has a filter"):
        repository.files_of("HEAD").tree_with(CHANGES, made_to=BEFORE)
    assert not (terminal.project / "ran").exists()


@pytest.mark.parametrize("name", ["main", "unborn", "", "HEAD", "-x", "a..b", "@{-1}"])
def test_a_branch_that_exists_or_cannot_is_refused(terminal, repository, name):
    git(terminal, "checkout", "--orphan", "unborn")
    with pytest.raises(ConfigError):
        repository.check_new_branch(name)
