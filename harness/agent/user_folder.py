"""A call with tools whose workspace is a folder of the user's.

The tools act on a copy, which has no secret or ignored file. The folder changes only once the call has its
answer, and the work of a call that ends in any other way is set aside in the ledger's folder.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from harness.adapters.agent_options import AgentOptions
from harness.agent.working_copy import WorkingCopy, open_working_copy
from harness.aio import uninterrupted
from harness.contracts.envelopes.base import AnswerT
from harness.errors import HarnessError
from harness.events.stream import warn
from harness.routing.answer import RoleAnswer
from harness.workspace.changes import FileChanges
from harness.workspace.copy import Copy
from harness.workspace.git import ignore_rule
from harness.workspace.host import SandboxHost
from harness.workspace.secret_filter import describe_left_out
from harness.workspace.user_folder import UserFolder
from harness.workspace.write_back import set_aside, write_agents_changes


async def work_in_user_folder(
    folder: Path,
    work: Callable[[WorkingCopy], Awaitable[RoleAnswer[AnswerT]]],
    *,
    writes: bool,
    options: AgentOptions,
    host: SandboxHost,
    ledger_folder: Path,
) -> RoleAnswer[AnswerT]:
    """Let `work` use a copy of `folder`. With `writes`, then bring its changes back."""
    contents = await asyncio.to_thread(UserFolder.examine, folder, host, [])
    if contents.left_out:
        warn("left out", detail=describe_left_out(contents.left_out))
    with ignore_rule(folder) as is_ignored:
        copy = await asyncio.to_thread(_copy_of, contents, host, is_ignored)
        async with open_working_copy(copy, options, host) as working_copy:
            try:
                answer = await work(working_copy)
            except BaseException as error:
                if writes and any(working_copy.changes.values()):
                    _keep_unfinished(working_copy.changes, error, ledger_folder)
                raise
    if not writes:
        return answer

    changes = working_copy.changes
    new_files = {name: file for name, file in changes.items() if file and name not in copy.files}
    secret = [name for name, file in new_files.items() if host.secrets.reason(name, file.content)]
    writing = asyncio.to_thread(
        write_agents_changes, folder, copy.files, changes, ledger_folder=ledger_folder, withheld=secret
    )
    return answer.model_copy(update={"changed": await uninterrupted(writing)})


def _copy_of(contents: UserFolder, host: SandboxHost, is_ignored: Callable[[str], bool]) -> Copy:
    """A copy in which a role may create only such files as it would have been shown."""
    folder = contents.listing.folder
    copy = contents.as_copy(host)
    out_of_reach = [*contents.masked, *(folder / name for name in copy.toolchain.links)]

    def may_create(name: str) -> bool:
        if not copy.may_create(name) or any(map((folder / name).is_relative_to, out_of_reach)):
            return False
        return not host.secrets.reason(name, b"") and not is_ignored(name)

    return replace(copy, may_create=may_create)


def _keep_unfinished(changes: FileChanges, error: BaseException, ledger_folder: Path) -> None:
    """Set the changed files aside, and say where they are."""
    rescue_folder = set_aside(changes, ledger_folder)
    where = f"Your files are as they were, and those that it changed are in {rescue_folder}"
    if isinstance(error, HarnessError):
        error.args = (f"{error}. {where}",)  # its type gives the run's status and the exit code
    else:
        warn("the call did not finish", detail=where)
