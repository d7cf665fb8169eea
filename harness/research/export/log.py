"""Writing out what a candidate printed when it was scored."""

from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import candidates
from harness.research.export.choice import Choice


def export_log(choice: Choice, path: Path) -> None:
    """Write the candidate's log as a new file."""
    log = choice.ledger.database.call(candidates.log_of, choice.candidate)
    if not log:
        raise ConfigError(f"{choice.candidate.id} has no log: it is no change, or it printed nothing")
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(log)
    except FileExistsError as error:
        raise ConfigError(f"{path} exists, and nothing is overwritten: name a new file") from error
    except OSError as error:
        raise ConfigError(f"cannot write to {path}: {error.strerror}") from error
