"""Preparing the folder that an agent works in, and carrying its changes back to the user's folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.adapters.clis.folders import BEFORE_FOLDER, WORK_FOLDER
from harness.adapters.messages import ModelRequest
from harness.events.stream import warn
from harness.sandbox.sandbox import NO_SANDBOX, Sandbox
from harness.workspace.changes import IgnoredChanges
from harness.workspace.copy import Copy
from harness.workspace.git_guard import disarm_new_git_entries, git_entries
from harness.workspace.host import SandboxHost
from harness.workspace.secret_filter import describe_left_out
from harness.workspace.user_folder import UserFolder
from harness.workspace.write_back import write_agents_changes

_MAX_MASKS = 500  # each is a mount


@dataclass(frozen=True, kw_only=True)
class AgentWorkspace:
    """An agent's working folder, with the paths that the sandbox lets it read and write."""

    folder: Path
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    masked: Sequence[Path] = ()
    """Parts of the readable and writable paths that the agent must not see."""
    environment: Mapping[str, str] = field(default_factory=dict)
    commands: Path | None = None
    """A folder of our own commands, which goes on the agent's PATH."""
    history: Path | None = None
    copy: Copy | None = None
    """The files that were laid out in `folder`. None if that is empty, or is the user's own."""
    write_back_to: Path | None = None
    """The user's folder, if the agent works on a copy because the sandbox could not guard the original."""
    git_entries_before: dict[int, Path] | None = None
    """The `.git` entries that the user's folder had at the start, if the agent writes there in place."""

    def finish(self, ledger_folder: Path) -> IgnoredChanges:
        """Leave the user's folder with what the agent did, and no more than it was allowed to do.

        Returns the changes that were left out. A file that cannot be written is kept in `ledger_folder`.
        """
        if self.git_entries_before is not None:
            disarm_new_git_entries(self.folder, self.git_entries_before)
        if self.copy and self.write_back_to and self.writable:
            changes, ignored = self.copy.changes_in(self.folder, only_text=False)
            write_agents_changes(self.write_back_to, self.copy.files, changes, ledger_folder=ledger_folder)
            return ignored
        return {}


@dataclass(frozen=True, kw_only=True)
class WorkspaceBuilder:
    """Prepares the working folder for one call."""

    request: ModelRequest
    scratch: Path
    host: SandboxHost
    sandbox: Sandbox
    has_shell: bool
    hidden_names: Sequence[str]
    """The names of the project's settings, which the CLI must not find in the folder."""

    def build(self) -> AgentWorkspace:
        """Give the agent the user's folder, a copy or an empty folder, as the request asks."""
        source = None if self.request.mode == "web" else self.request.agent.workspace
        if isinstance(source, Path):
            return self._in_users_folder(source)
        if isinstance(source, Copy):
            return self._with_other_folders(self._in_copy(source))
        return self._in_empty_folder()

    @property
    def _writes(self) -> bool:
        return self.request.mode == "write"

    def _in_empty_folder(self) -> AgentWorkspace:
        folder = self.scratch / WORK_FOLDER
        folder.mkdir()
        if self._writes:
            return AgentWorkspace(folder=folder, writable=[folder])
        return AgentWorkspace(folder=folder, readable=[folder])

    def _in_copy(self, original: Copy) -> AgentWorkspace:
        files = {name: file for name, file in original.files.items() if not self._is_hidden(name)}
        toolchain = original.toolchain
        links_inside = {name: path for name, path in toolchain.links.items() if not name.startswith("../")}
        copy = replace(original, files=files, toolchain=replace(toolchain, links=links_inside))
        folder = self.scratch / WORK_FOLDER
        copy.lay_out(folder)
        return AgentWorkspace(
            folder=folder,
            readable=toolchain.readable if self._writes else [*toolchain.readable, folder],
            writable=[folder] if self._writes else [],
            masked=toolchain.masked,
            environment=copy.environment(folder),
            copy=copy,
        )

    def _with_other_folders(self, workspace: AgentWorkspace) -> AgentWorkspace:
        """Add the history, and for an agent that can run it, the version before the change."""
        options = self.request.agent
        if options.history:
            workspace = replace(
                workspace,
                readable=[*workspace.readable, options.history],
                environment={**workspace.environment, "HARNESS_HISTORY": str(options.history)},
                history=options.history,
            )
        if options.before and self.has_shell:
            place = self.scratch / BEFORE_FOLDER
            folder = options.before.folder_in(place)
            options.before.lay_out(folder)
            variables = options.before.environment_beside(workspace.folder, folder)
            workspace = replace(
                workspace,
                writable=[*workspace.writable, place],
                environment={**workspace.environment, **variables},
            )
        return workspace

    def _is_hidden(self, path: str) -> bool:
        return any(part in self.hidden_names for part in path.split("/"))

    def _in_users_folder(self, folder: Path) -> AgentWorkspace:
        if self.sandbox is NO_SANDBOX:
            return AgentWorkspace(folder=folder)
        contents = UserFolder.examine(folder, self.host, [folder / name for name in self.hidden_names])
        if contents.left_out:
            warn("left out", detail=describe_left_out(contents.left_out))
        if not self._can_guard(contents):
            return replace(self._in_copy(contents.as_copy(self.host)), write_back_to=folder)
        if not self._writes:
            return AgentWorkspace(folder=folder, readable=[folder], masked=contents.masked)
        return AgentWorkspace(
            folder=folder,
            readable=contents.histories,
            writable=[folder],
            masked=contents.masked,
            git_entries_before=git_entries(folder),
        )

    def _can_guard(self, contents: UserFolder) -> bool:
        """Whether the sandbox can protect the secrets and the git history of the user's folder in place."""
        if len(contents.masked) > _MAX_MASKS:
            return False
        # Landlock gives a right to a whole folder, and cannot take it back from a part.
        if self._writes and self.sandbox.name == "landlock":
            return not (contents.masked or contents.histories)
        return True
