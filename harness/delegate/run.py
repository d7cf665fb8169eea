"""Running a delegated task as one run in the ledger, and saving its image if it makes one."""

import mimetypes
import os
import time
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path

from harness.agent.agent import Agent
from harness.contracts.brief import Brief
from harness.contracts.envelopes.base import Prose
from harness.delegate.result import DelegateOutcome
from harness.delegate.routes import DelegatedTask
from harness.errors import ConfigError, FailClosedError
from harness.events.stream import emit, warn
from harness.events.types import PhaseStarted
from harness.ledger.runs import NewRun
from harness.routing.answer import RoleAnswer
from harness.routing.connect import connect
from harness.runtime.context import RunContext
from harness.runtime.workflow import run_workflow
from harness.sandbox.sandbox import NO_SANDBOX
from harness.workspace.host import SandboxHost
from harness.workspace.secret_filter import SecretFilter


@dataclass(frozen=True, kw_only=True)
class DelegateOptions:
    """The settings of one `harness delegate` command, apart from its route and its inputs."""

    budget: int
    wait_minutes: float
    ledger_folder: Path
    sandboxed: bool
    secrets: SecretFilter
    image_file: Path | None
    """Where to save an image. With None, it gets a new name in the current folder."""


async def run_task(task: DelegatedTask, brief: Brief, options: DelegateOptions) -> DelegateOutcome:
    """Ask the task's route once. Bad input raises, and any other failure is returned."""
    started = time.monotonic()
    _check_request(task, brief, options)

    async def workflow(run: RunContext) -> tuple[RoleAnswer[Prose], str]:
        emit(PhaseStarted(phase=task.role))
        if task.lacks_write_flag:
            warn("no file will be changed", detail="without an agent CLI, this route needs --write")
        host = SandboxHost(
            private=[options.ledger_folder],
            sandbox=None if options.sandboxed else NO_SANDBOX,
            secrets=options.secrets,
        )
        async with connect(run, task.table, host, wait_minutes=options.wait_minutes) as dispatcher:
            agent = Agent(run=run, table=task.table, dispatcher=dispatcher, host=host, calls_in_budget=1)
            answer = await agent.ask(task.contract, brief, task.role)
        if task.makes_image:
            return answer, str(_save_image(answer.envelope, options.image_file, run.id))
        return answer, answer.envelope.text

    settings = {} if options.sandboxed else {"sandbox": "none"}
    new_run = NewRun(kind="delegate", task=task.role, budget=options.budget, settings=settings)
    outcome = await run_workflow(options.ledger_folder, new_run, workflow)
    answer, text = outcome.result or (None, "")
    return DelegateOutcome(
        task=task,
        answer=answer,
        text=text,
        summary=outcome.summary,
        stop=outcome.stop,
        duration_seconds=time.monotonic() - started,
    )


def _check_request(task: DelegatedTask, brief: Brief, options: DelegateOptions) -> None:
    if task.makes_image:
        _check_image_destination(options.image_file)
    elif options.image_file:
        raise ConfigError(f"--to names an image's file, and {task.role} gives text")
    if brief.attachments and all(map(task.is_cli, task.chain)):
        raise ConfigError(f"an agent CLI takes only text, and {task.role} has no other link in this table")


def _check_image_destination(path: Path | None) -> None:
    if path and os.path.lexists(path):
        raise ConfigError(f"{path} exists, and nothing is overwritten: name a new file")
    folder = path.absolute().parent if path else Path.cwd()
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise ConfigError(f"{folder} is not a folder that can be written: name another with --to")


def _save_image(image: Prose, path: Path | None, run_id: str) -> Path:
    """Write a base64 image to a new file, and return its path. An existing file is never overwritten."""
    path = (path or Path(f"image-{run_id}{_image_suffix(image.media_type)}")).absolute()
    try:
        content = b64decode(image.text, validate=True)
        with path.open("xb") as file:
            file.write(content)
    except (OSError, ValueError) as error:
        raise FailClosedError(f"the image was not saved, but the ledger has the reply: {error}") from error
    return path


def _image_suffix(media_type: str | None) -> str:
    suffix = None
    if media_type and media_type.startswith("image/"):
        suffix = mimetypes.guess_extension(media_type)
    return suffix or ".img"
