"""`harness init`: make a workspace from an example, or write a skill file for an agent CLI."""

import os
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from harness.cli.option_groups import option_group
from harness.cli.research_options import TaskFlags
from harness.errors import ConfigError
from harness.text import printable

if TYPE_CHECKING:
    from harness.research.task.file import TaskOptions

_SKILL_FOLDERS = {"claude": ".claude", "codex": ".agents"}
_NEXT_STEPS = """Made a workspace in {folder}, with a copy of the {example} example in task/.
Put your own program and scorer there, and your choice of models in routes/default.toml.

{cd_command}  harness run task --budget 5 --rehearse --generations 8   # at no cost
  harness doctor task                                      # its baseline, and a generation's cost
  harness run task --budget 5                              # needs OPENROUTER_API_KEY"""
_NEXT_STEPS_IN_REPOSITORY = """Wrote {path}. Editable: {editable}.

  harness doctor {folder}
  harness run {folder} --budget 5"""


@option_group("task_flags")
def init(
    *,
    folder: Annotated[Path, Argument(help="Default: this folder.")] = Path(),
    example: Annotated[
        str | None, Option(metavar="NAME", help="circles (the default), faster, library or modular-adder.")
    ] = None,
    skill: Annotated[
        Literal["claude", "codex"] | None,
        Option(help="Instead, write a skill that teaches that agent to use harness."),
    ] = None,
    task_flags: TaskFlags,
) -> None:
    """Make a workspace, with a task that runs at once. With --bench, write a repository's task.toml."""
    folder = folder.expanduser()
    flags = task_flags.checked()
    if example and (skill or flags.bench):
        raise ConfigError("--example makes a workspace, which --bench and --skill do not: give only one")
    if flags.model_dump(exclude_defaults=True):
        if skill or not flags.bench:
            raise ConfigError("these flags go into a task.toml, which needs --bench and no --skill")
        _write_task_file(folder, flags)
        return
    if skill:
        _write_skill(folder / _SKILL_FOLDERS[skill] / "skills/harness/SKILL.md")
        return
    example_folder = _find_example("circles" if example is None else example)
    try:
        _make_workspace(folder, example_folder)
    except OSError as error:
        raise ConfigError(f"cannot make a workspace in {folder}: {error}") from error
    cd_command = "" if folder.resolve() == Path.cwd() else f"  cd {shlex.quote(str(folder))}\n"
    steps = _NEXT_STEPS.format(folder=folder.resolve(), example=example_folder.name, cd_command=cd_command)
    print(printable(steps))


def _write_task_file(folder: Path, flags: "TaskOptions") -> None:
    """Write the flags into a new task.toml, once they have proved to make a task."""
    from harness.paths import ledger_folder, task_folder
    from harness.research.task.flags import as_task_toml
    from harness.research.task.loading import load_task
    from harness.research.task.summary import describe_editable

    path = task_folder(folder) / "task.toml"
    if os.path.lexists(path):
        raise ConfigError(f"{path} exists, and nothing is overwritten: edit it, or give the flags to run")
    task = load_task(folder, ledger_folder(None, folder), flags)
    try:
        content = as_task_toml(flags).encode()
        with path.open("xb") as file:
            file.write(content)
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"cannot write {path}: {error}") from error
    steps = _NEXT_STEPS_IN_REPOSITORY.format(
        path=path, editable=describe_editable(task), folder=shlex.quote(str(folder))
    )
    print(printable(steps))


def _find_example(name: str) -> Path:
    from harness.config import suggest
    from harness.paths import SHIPPED

    examples = {path.parent.name: path.parent for path in SHIPPED.glob("examples/*/task.toml")}
    if name not in examples:
        raise ConfigError(f"--example: {suggest(name, examples)}")
    return examples[name]


def _make_workspace(folder: Path, example_folder: Path) -> None:
    """Make `task`, `routes`, `agents` and `ledger` in `folder`, and overwrite nothing."""
    from harness.paths import SHIPPED

    task_folder = folder / "task"
    routes_file = folder / "routes/default.toml"
    for path in (task_folder, routes_file):
        if path.exists():
            raise ConfigError(f"{path} exists, and nothing is overwritten: name a new folder")
    for name in ("routes", "agents"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    ledger = folder / "ledger"
    if not ledger.is_dir():
        ledger.mkdir(mode=0o700)  # it will hold prompts and code
        (ledger / ".gitignore").write_text("*\n!.gitignore\n")
    shutil.copytree(example_folder, task_folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(SHIPPED / "routes/default.toml", routes_file)


def _write_skill(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(Path(__file__).with_name("skill.md").read_bytes())
    except FileExistsError:
        raise ConfigError(f"{path} exists, and nothing is overwritten: delete it to get a new one") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    print(printable(f"Wrote {path}. The agent needs harness on its PATH."))
