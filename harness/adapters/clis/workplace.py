"""The folder that an agent works in, what it may see of it, and taking its changes from there."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.adapters.messages import ModelRequest
from harness.errors import FailClosedError
from harness.events.stream import warn
from harness.files import write_files
from harness.sandbox.sandbox import NO_SANDBOX, Sandbox
from harness.workspace.copy import Copy, IgnoredChanges
from harness.workspace.host import SandboxHost
from harness.workspace.in_place import UserFolder, disarm_new_git_entries, git_entries
from harness.workspace.snapshot import describe_left_out
from harness.workspace.write_back import is_taken, write_back

_MOST_MASKS = 500  # each is a mount


@dataclass(frozen=True)
class Workplace:
    folder: Path
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    masked: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    copy: Copy | None = None
    """What was laid out in `folder`, unless that is the user's own."""
    stands_in_for: Path | None = None
    """The user's folder, where the agent works on a copy because the sandbox could not guard it."""
    git_entries: dict[int, Path] | None = None
    """Those of a folder of the user's that is written in place, before the agent began."""

    def finish(self, ledger: Path) -> IgnoredChanges:
        """Leave the user's folder with what the agent did, and no more than it was allowed to do.

        A file that cannot be written there is kept in the `ledger` folder.
        """
        if self.git_entries is not None:
            disarm_new_git_entries(self.folder, self.git_entries)
        if not (self.copy and (target := self.stands_in_for) and self.writable):
            return {}
        before = self.copy.files
        (changes, not_taken) = self.copy.changes_in(self.folder, only_text=False)
        written = {name: file for name, file in changes.items() if file}
        blocked = {
            name: file for name, file in written.items() if name not in before and is_taken(target / name)
        }
        after = {name: file for name, file in {**before, **changes}.items() if file and name not in blocked}
        kept = ledger / "runs" / f"not-written-{secrets.token_hex(4)}"
        try:
            write_back(target, [before], after)
        except FailClosedError as error:
            write_files(kept, written)
            raise FailClosedError(f"{error}. The agent's files are in {kept}") from error
        if blocked:
            write_files(kept, blocked)
            warn("not written over files that the agent could not see", detail=f"its own are in {kept}")
        return not_taken


def prepare(
    query: ModelRequest, scratch: Path, host: SandboxHost, sandbox: Sandbox, settings: Sequence[str]
) -> Workplace:
    """`settings` are names in the folder that the CLI must not find."""
    workspace = None if query.mode == "web" else query.agent.workspace
    writes = query.mode == "write"
    if isinstance(workspace, Path):
        return _in_users_folder(workspace, scratch, host, sandbox, settings, writes)
    if isinstance(workspace, Copy):
        return _in_copy(workspace, scratch, settings, writes)
    (folder := scratch / "work").mkdir()
    return Workplace(folder, [] if writes else [folder], [folder] if writes else [])


def _in_copy(copy: Copy, scratch: Path, settings: Sequence[str], writes: bool) -> Workplace:
    files = {name: file for name, file in copy.files.items() if set(name.split("/")).isdisjoint(settings)}
    tools = copy.toolchain
    own_links = {name: path for name, path in tools.links.items() if not name.startswith("../")}
    copy = replace(copy, files=files, toolchain=replace(tools, links=own_links))
    copy.lay_out(folder := scratch / "work")
    readable = tools.readable if writes else [*tools.readable, folder]
    return Workplace(
        folder, readable, [folder] if writes else [], tools.masked, copy.environment(folder), copy
    )


def _in_users_folder(
    folder: Path, scratch: Path, host: SandboxHost, sandbox: Sandbox, settings: Sequence[str], writes: bool
) -> Workplace:
    if sandbox is NO_SANDBOX:
        return Workplace(folder)
    found = UserFolder.examine(folder, host, [folder / name for name in settings])
    if found.left_out:
        warn("left out", detail=describe_left_out(found.left_out))
    # Landlock gives a right to a whole folder, and cannot take it back from a part.
    is_unguarded = writes and sandbox.name == "landlock" and bool(found.masked or found.histories)
    if is_unguarded or len(found.masked) > _MOST_MASKS:
        copy = found.as_copy(host)
        masks = [path for path in found.masked if any(map(path.is_relative_to, copy.toolchain.readable))]
        return replace(_in_copy(copy, scratch, settings, writes), masked=masks, stands_in_for=folder)
    if not writes:
        return Workplace(folder, [folder], masked=found.masked)
    return Workplace(folder, found.histories, [folder], found.masked, git_entries=git_entries(folder))
