"""Compiling Python files without running them, so that a timing does not measure the compiler."""

import marshal
from dataclasses import replace

from harness.files import File, Files
from harness.sandbox.execution import Limits
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.scratch import scratch_folder
from harness.workspace.copy import Copy
from harness.workspace.toolchain import Toolchain

_LIMITS = Limits(timeout_seconds=300, memory_mb=4096, output_mb=16, disk_mb=4096)
_MARSHAL_VERSION = 4  # which every Python 3 in use reads
# The flags, 3, have Python check a hash of the source (PEP 552), so stale bytecode never runs.
_SCRIPT = f"""import marshal, sys
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
compiled = {{}}
for name, source in marshal.loads(sys.stdin.buffer.read()).items():
    try:
        code = marshal.dumps(compile(source, name, "exec", dont_inherit=True))
    except Exception:
        continue
    compiled[cache_from_source(name)] = MAGIC_NUMBER + bytes([3, 0, 0, 0]) + source_hash(source) + code
with open("compiled", "wb") as file:
    marshal.dump(compiled, file, {_MARSHAL_VERSION})
"""


async def compile_bytecode(files: Files, toolchain: Toolchain, sandbox: Sandbox) -> Files:
    """Return the `__pycache__` files for those of `files` that the toolchain's Python can compile."""
    sources = {
        name: file.content for name, file in files.items() if name.endswith(".py") and not file.is_link
    }
    if not sources:
        return {}
    copy = Copy({}, toolchain)
    async with scratch_folder() as scratch:
        copy.folder_in(scratch).mkdir(parents=True)
        copy.home_in(scratch).mkdir()
        command = [toolchain.python, "-I", "-S", "-W", "ignore", "-c", _SCRIPT]
        execution = copy.execution_in(scratch, command, _LIMITS)
        finished = await sandbox.run(replace(execution, stdin=marshal.dumps(sources, _MARSHAL_VERSION)))
        if finished.fault:
            return {}
        compiled: dict[str, bytes] = marshal.loads((execution.folder / "compiled").read_bytes())
    return {name: File(content) for name, content in compiled.items()}
