"""harness init"""

import shlex
import shutil
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from harness.errors import ConfigError
from harness.text import printable

_SKILL_FOLDERS = {"claude": ".claude", "codex": ".agents"}
_NEXT = """Made a workspace in {folder}, with a copy of the {example} example in task/.
Put your own program and scorer there, and your choice of models in routes/default.toml.

{enter}  harness run task --budget 5 --rehearse --generations 8   # at no cost
  harness doctor task                                      # its baseline, and a generation's cost
  harness run task --budget 5                              # needs OPENROUTER_API_KEY"""


def init(
    folder: Annotated[Path, Argument(help="Default: this folder.")] = Path(),
    example: Annotated[str, Option(metavar="NAME", help="circles, faster or modular-adder.")] = "circles",
    skill: Annotated[
        Literal["claude", "codex"] | None,
        Option(help="Instead, write a skill that teaches that agent to use harness."),
    ] = None,
) -> None:
    """Make a workspace, with a task that runs at once."""
    from harness.config import suggest
    from harness.paths import SHIPPED

    if skill:
        _write_skill(folder.expanduser() / _SKILL_FOLDERS[skill] / "skills/harness/SKILL.md")
        return
    examples = {path.parent.name: path.parent for path in SHIPPED.glob("examples/*/task.toml")}
    if example not in examples:
        raise ConfigError(f"--example: {suggest(example, examples)}")
    folder = folder.expanduser()
    try:
        for made in (folder / "task", folder / "routes/default.toml"):
            if made.exists():
                raise ConfigError(f"{made} exists, and nothing is overwritten: name a new folder")
        for name in ("routes", "agents"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        if not (ledger := folder / "ledger").is_dir():
            ledger.mkdir(mode=0o700)
            (ledger / ".gitignore").write_text("*\n!.gitignore\n")
        shutil.copytree(examples[example], folder / "task", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copyfile(SHIPPED / "routes/default.toml", folder / "routes/default.toml")
    except OSError as error:
        raise ConfigError(f"cannot make a workspace in {folder}: {error}") from error
    enter = "" if folder.resolve() == Path.cwd() else f"  cd {shlex.quote(str(folder))}\n"
    print(printable(_NEXT.format(folder=folder.resolve(), example=example, enter=enter)))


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
