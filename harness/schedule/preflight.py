"""Finding what would make a tick fail while the user is still here to fix it."""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path

from harness.errors import ConfigError
from harness.research.config import configure_run, missing_keys
from harness.research.run import RunConfig
from harness.schedule.settings import ScheduleSettings
from harness.spend.money import dollars, nanos

_VARIABLES_THAT_TICKS_READ = re.compile(
    r"\w+_(API_KEY|BASE_URL)|DASK_\w+|HARNESS_(NOTIFY_\w+|SANDBOX|PYTHON)|(?i:https?_proxy)"
)


def check_schedule(
    task: Path, settings: ScheduleSettings, ledger_folder: Path, *, by_timer: bool
) -> list[str]:
    """Raise `ConfigError` if a tick could not run with these settings, and return any warnings.

    A tick that a timer fires has only the variables of the env file, and none of the shell's.
    """
    variables = {} if by_timer else dict(os.environ)
    variables.update(settings.variables_over(dict(variables)))
    config = configure_run(settings.run_options(task), ledger_folder, variables)
    _require_keys(config, settings)
    config.notices.check()
    _require_env_file_outside_task(task, config, settings.env_file)
    _require_affordable_steps(config, settings)
    return _warnings(variables, settings.env_file)


def _require_keys(config: RunConfig, settings: ScheduleSettings) -> None:
    if settings.rehearse:
        return
    if missing := missing_keys(config.table):
        place = settings.env_file or "a file of NAME=value lines, and name that with --env-file"
        raise ConfigError(f"a tick would have no key: put {' and '.join(missing)} in {place}")


def _require_env_file_outside_task(task: Path, config: RunConfig, env_file: Path | None) -> None:
    if env_file and any((task / name).resolve() == env_file.resolve() for name in config.task.files):
        raise ConfigError(
            f"{env_file} is one of the task's files, which roles and candidates see: move it out"
        )


def _require_affordable_steps(config: RunConfig, settings: ScheduleSettings) -> None:
    price = sum(nanos(step.price_usd) for step in config.task.settings.costly.values())
    if not settings.rehearse and price > min(config.budget, settings.total):
        raise ConfigError(f"the costly steps take {dollars(price)}, which is over --budget or --tick-budget")


def _warnings(tick_variables: Mapping[str, str], env_file: Path | None) -> list[str]:
    warnings = []
    shell_only = sorted(
        name
        for name in os.environ
        if _VARIABLES_THAT_TICKS_READ.fullmatch(name) and name not in tick_variables
    )
    if shell_only:
        warnings.append(f"ticks will not have {', '.join(shell_only)}, which only your shell sets")
    if env_file and env_file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
        warnings.append(f"other users can read {env_file}: chmod 600 it")
    return warnings
