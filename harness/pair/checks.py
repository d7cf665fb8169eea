"""Running the user's check commands on a copy of the files, in the sandbox."""

import asyncio
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from harness.adapters.base import Copy
from harness.adapters.clis.workplace import Host, lay_out
from harness.keys import redacted, secrets_among
from harness.pair.worktree import Files, Worktree
from harness.process.child import Execution, Limits
from harness.process.sandbox import NO_SANDBOX
from harness.process.scratch import scratch_folder
from harness.process.visibility import files_of_program, installed_software, search_path
from harness.routing.table import RouteTable
from harness.waiting import uninterrupted

_LIMITS = Limits(timeout_seconds=1800, memory_mb=16_384, output_mb=64, disk_mb=16_384)
_KEPT_OUTPUT = 6000
_PYTHON_PROJECT = ("pyproject.toml", "setup.py")
_INTERPRETERS = ("python3", "node")


class Checked(BaseModel):
    command: str
    fault: str | None
    output: str

    @property
    def did_not_start(self) -> bool:
        return self.fault in ("exited with code 126", "exited with code 127") or self.output.startswith(
            "bwrap:"
        )


def tools_for(tree: Worktree, checks: Sequence[str], host: Host) -> Copy:
    """With no files yet: the repository's installed packages, and the programs that its checks name."""
    links = tree.packages()
    readable = [*links.values()]
    folders = [
        str(programs) for path in readable for programs in (path / "bin", path / ".bin") if programs.is_dir()
    ]
    for word in (*_INTERPRETERS, *(word for check in checks for word in check.split()[:1])):
        if "/" not in word and (
            program := shutil.which(word, path=os.pathsep.join([*folders, *os.get_exec_path()]))
        ):
            with suppress(OSError):
                readable += [Path(program).parent, *files_of_program(Path(program))]
                python = Path(program).with_name("python3")
                readable += (
                    installed_software(str(python)) if python.exists() and python.parent.name == "bin" else []
                )
    readable = host.without_private([p for p in dict.fromkeys(readable) if not tree.root.is_relative_to(p)])
    readable = [path for path in readable if not any(other in path.parents for other in readable)]
    path = os.pathsep.join([*folders, search_path("", [*readable, *host.software])])
    return Copy({}, tree.may_create, readable, {"PATH": path, "LANG": "C.UTF-8"}, links)


async def run_check(
    command: str, files: Files, tools: Copy, host: Host, table: RouteTable, on_output: Callable[[], None]
) -> Checked:
    sandbox = await host.working_sandbox()
    async with scratch_folder() as scratch:
        for folder in (copy := scratch / "work", home := scratch / "home"):
            folder.mkdir()
        await uninterrupted(asyncio.to_thread(lay_out, copy, files, tools.links))
        environment = {**tools.environment, "HOME": str(home)}
        if sandbox is NO_SANDBOX:
            environment = {k: v for k, v in os.environ.items() if not table.key_in(os.fsencode(v))}
        projects = dict.fromkeys(
            ["", *(os.path.dirname(n) for n in files if os.path.basename(n) in _PYTHON_PROJECT)]
        )
        # Or a package that is installed for editing would be imported from the user's own tree.
        environment |= {
            "TMPDIR": str(home),
            "PYTHONPATH": os.pathsep.join(str(copy / p / s) for p in projects for s in ("src", "")),
        }
        done = await sandbox.run(
            Execution(
                ["/bin/sh", "-c", f"exec 2>&1\n{command}"],
                copy,
                environment,
                [*host.software, *tools.readable],
                [copy, home],
                _LIMITS,
                watch=lambda output: on_output() if output else None,
            )
        )
    output = (done.stdout + done.stderr).replace(f"{copy}/", "")
    output = redacted(output, secrets_among(os.environ) | table.keys)
    return Checked(command=command, fault=done.fault, output=output[-_KEPT_OUTPUT:])
