"""Reading the folder of a task with `[build]` and `[score]`, all of which is held in memory."""

import os
from collections.abc import Callable

from harness.files import File
from harness.workspace.listing import FolderListing
from harness.workspace.secret_files import has_secret_name
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.size_limit import SizeLimit
from harness.workspace.snapshot import Snapshot, read_file

TASK_LIMIT = SizeLimit(
    files=10_000,
    bytes=200_000_000,
    advice="Keep large data outside the task, and name it with --read or under [sandbox] read",
)


def read_task_folder(
    listing: FolderListing, secrets: SecretFilter, redact: Callable[[str, File], File] | None = None
) -> Snapshot:
    """Read every file of a task. Links are followed, since a task may be sent to another machine.

    `redact` gets each file first, and may take a secret out of one that the task needs.
    """
    folder = listing.folder
    ignored = listing.ignored_files
    sizes = listing.files | ignored
    TASK_LIMIT.check(folder, sizes)
    snapshot = Snapshot(folder)
    for name in sorted(sizes):
        file = read_file(folder, name, follow_link=True)
        if redact:
            file = redact(name, file)
        real_name = os.path.relpath((folder / name).resolve(), folder)
        if reason := secrets.reason(name, file.content):
            snapshot.left_out[name] = reason
        elif real_name != name and has_secret_name(real_name) and secrets.reason(real_name, file.content):
            snapshot.left_out[name] = "leads to a secret file"
        elif name in ignored or real_name in ignored:
            snapshot.ignored[name] = file
        else:
            snapshot.files[name] = file
    return snapshot
