"""Running a generator: a short Python program, written by a model, that prints test cases.

It runs in the sandbox, in a folder that holds none of the task's files.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from harness.adapters.agent_options import GeneratedCases
from harness.files import File
from harness.sandbox.execution import MEGABYTE, Limits
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.scratch import scratch_folder
from harness.text import clean_text
from harness.workspace.copy import Copy
from harness.workspace.toolchain import Toolchain

MAX_CASES = 10_000
"""The most cases that are run from one generator, or from one list."""
MAX_BYTES = MEGABYTE
"""The most of a generator's output that is read."""
# The limit on output is far above `MAX_BYTES`, so that a generator that prints too much is cut and not lost.
LIMITS = Limits(timeout_seconds=20, memory_mb=2048, output_mb=256, disk_mb=64)

_FILE = "generator.py"
_RUN_SEEDED = (
    "import os, random, runpy; random.seed(int(os.environ['HARNESS_SEED'])); "
    f"runpy.run_path({_FILE!r}, run_name='__main__')"
)
_PRINTED_ENOUGH = "printed enough"
_ERROR_CHARACTERS = 500


@dataclass(frozen=True, kw_only=True)
class GeneratorRunner:
    """Runs generators on this machine, with the task's own Python."""

    toolchain: Toolchain
    sandbox: Sandbox
    slot: Callable[[], AbstractAsyncContextManager[object]]
    """Held while one runs, so that it disturbs no timed evaluation."""

    async def generate(self, source: str, seed: int) -> GeneratedCases:
        """Run a generator with `random` seeded, and return the distinct cases that it prints."""
        printed = bytearray()

        def collect(output: bytes) -> str | None:
            printed.extend(output[: MAX_BYTES + 1 - len(printed)])
            return _PRINTED_ENOUGH if len(printed) > MAX_BYTES else None

        copy = Copy({_FILE: File(source.encode())}, self.toolchain)
        async with self.slot(), scratch_folder() as scratch:
            copy.lay_out(copy.folder_in(scratch))
            finished = await copy.run(
                scratch,
                [self.toolchain.python, "-c", _RUN_SEEDED],
                LIMITS,
                self.sandbox,
                variables={"HARNESS_SEED": str(seed), "PYTHONHASHSEED": str(seed)},
                watch=collect,
            )

        is_too_long = len(printed) > MAX_BYTES
        cases = _split(clean_text(bytes(printed[:MAX_BYTES])), is_whole=not (is_too_long or finished.fault))
        fault = ""
        if finished.fault and not is_too_long:
            fault = f"{finished.fault}: {_own_error(finished.stderr)}".removesuffix(": ")
        elif not cases:
            fault = "printed no whole case"
        is_cut = is_too_long or len(cases) > MAX_CASES
        return GeneratedCases(cases=cases[:MAX_CASES], is_cut=is_cut, fault=fault)


def _split(output: str, *, is_whole: bool) -> list[str]:
    """Return the distinct cases: one to a line, or else each ended by a NUL, so that it may span lines."""
    *cases, last = output.split("\0" if "\0" in output else "\n")
    if is_whole:
        cases.append(last)
    return list(dict.fromkeys(case for case in cases if case.strip()))


def _own_error(stderr: str) -> str:
    """The end of a traceback, without the frames of the code that started the generator."""
    own_frames = stderr[max(stderr.find(f'File "{_FILE}"'), 0) :]
    return own_frames[-_ERROR_CHARACTERS:].strip()
