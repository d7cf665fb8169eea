"""What a call gives to an agent, which is an agent CLI or a model with our tools, besides its prompt."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from harness.adapters.links import Link
from harness.sandbox.execution import Limits
from harness.workspace.changes import FileChanges
from harness.workspace.copy import Copy

_COMMAND_LIMITS = Limits(timeout_seconds=300, memory_mb=4096, output_mb=16, disk_mb=2048)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """What an agent is told when it has its copy evaluated."""

    text: str
    measurements: Mapping[str, str] = field(default_factory=dict)
    """The values that its answer may cite, by name."""
    merit: float | None = None
    """How good the score is: more is better. None if the copy has no valid score."""


@dataclass(frozen=True, kw_only=True)
class GeneratedCases:
    """The test cases that a model's generator printed."""

    cases: list[str]
    is_cut: bool = False
    """Whether it printed more than is taken."""
    fault: str = ""
    """What went wrong, worded to follow "the generator". `cases` has the whole ones from before that."""


Evaluate = Callable[[FileChanges, Sequence[str]], Awaitable[Evaluation]]
"""Evaluates a workspace, given an agent's changes to it and any test cases of the agent's own."""


@dataclass
class CliSession:
    """An agent CLI's saved conversation, which a later call to the role can continue within one command."""

    folder: Path
    """Holds the CLI's home folder between calls."""
    link: Link | None = None
    id: str | None = None
    """The CLI's own name for the session. None if there is none to continue."""


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """An agent's workspace, and the means to evaluate it. A link that gives one reply ignores these."""

    workspace: Copy | Path | None = None
    """Where the agent works: a throwaway copy, or a path if it is the user's own folder."""
    history: Path | None = None
    """A folder of earlier work, which the agent may read as `$HARNESS_HISTORY`."""
    update_history: Callable[[], Awaitable[None]] | None = None
    """Called before the agent looks in that folder."""
    before: Copy | None = None
    """The workspace without the change that is being judged, which commands find in `$HARNESS_BEFORE`."""
    evaluate: Evaluate | None = None
    generate_cases: Callable[[str], Awaitable[GeneratedCases]] | None = None
    """Runs a generator for the `evaluate` tool, given its source. None if the task takes no cases."""
    command_limits: Limits = _COMMAND_LIMITS
    """The limits of each command of the `run` tool."""
    command_slot: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
    """Held while such a command runs, so that it disturbs no timed evaluation."""
    check_wanted: Callable[[], None] = lambda: None
    """Called between the turns of a call with our tools. It raises if the answer is no longer wanted."""
    cli_session: CliSession | None = None
    follow_up: str | None = None
    """All that is new since the session's last call, and so all that a CLI is told if it continues."""

    def session_on(self, link: Link) -> str | None:
        """The id of the session that `link` can continue, if there is one."""
        if self.cli_session and self.follow_up and self.cli_session.link == link:
            return self.cli_session.id
        return None
