"""`Cli`, the interface that each supported agent CLI implements, and the records that it takes and gives."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.adapters.clis.events import RawEvent
from harness.adapters.http.formats.base import ApiFormat
from harness.adapters.links import Effort, Link
from harness.adapters.messages import Mode
from harness.ledger.accounts import Usage
from harness.templates import render


@dataclass(frozen=True, kw_only=True)
class GatewayAddress:
    """The base URL and the API key with which a program reaches the metering gateway."""

    url: str
    token: str


@dataclass(frozen=True, kw_only=True)
class CliInvocation:
    """Everything that a CLI's command line is built from, for one call."""

    link: Link
    system: str
    prompt: str
    schema: Mapping[str, Any] | None
    mode: Mode
    max_output_tokens: int
    home: Path
    """The CLI's home folder. It is not the user's, and lies outside the working folder."""
    working_folder: Path
    temporary_folder: Path
    gateway: GatewayAddress | None
    """None if the CLI runs on its own login."""
    is_contained: bool
    """Whether our sandbox holds the CLI with no network, so that a shell is safe."""
    has_shell: bool
    """Whether the model is to be given a tool that runs commands."""
    history: Path | None = None
    """A folder outside the working folder that its file tools may read."""
    keeps_session: bool = False
    """Whether the CLI should save its session, so that a later call can continue it."""
    session_id: str | None = None
    """The saved session that this call continues."""

    def single_prompt(self, *, with_schema: bool) -> str:
        """The system prompt and the prompt as one text, for a CLI that has no option for the first.

        `with_schema` adds the reply's schema, for a CLI that has no option for that either.
        """
        schema_json = json.dumps(self.schema) if with_schema and self.schema else None
        return render(
            "adapters.clis",
            "single_prompt.j2",
            system=self.system,
            schema_json=schema_json,
            prompt=self.prompt,
        )


@dataclass(frozen=True, kw_only=True)
class CliCommand:
    """How to start a CLI: its arguments, and what it must be given besides."""

    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    stdin: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    """Files to write before it starts, by their path in its home or scratch folder."""


@dataclass(frozen=True, kw_only=True)
class CliOutput:
    """What a CLI reported about one call."""

    text: str = ""
    error: str | None = None
    http_status: int | None = None
    """The API's status code, if the CLI gave one with its error."""
    model: str | None = None
    usage: Usage | None = None
    resets_at: float | None = None
    """When its subscription's limit resets, if it was refused for reaching that limit."""


@dataclass(frozen=True, kw_only=True)
class LoginLocation:
    """Where a CLI keeps the login for its subscription."""

    folder: str
    """Relative to the home folder."""
    files: Sequence[str]
    """The files that make up the login. The user is logged in if the first exists."""
    advice: str
    """Tells the user how to log in."""
    folder_variable: str | None = None
    """The environment variable that can name another folder."""
    token_variable: str | None = None
    """The environment variable that can hold a token in place of the files."""


class Cli(ABC):
    """One agent CLI: how to start it, how to read its output, and where it keeps its login."""

    install_advice: str
    api_format: ApiFormat | None
    """The API that it speaks. None if it talks only to its maker's own service."""
    upstream: str | None
    """The provider that its requests are metered on by default."""
    login: LoginLocation
    efforts: Sequence[Effort]
    """The reasoning efforts that it can be asked for."""
    marker_variables: Sequence[str] = ()
    """Environment variables that it sets for the commands that it runs."""
    project_settings: Sequence[str] = ()
    """Files that it would load from the working folder, with no switch to stop it. The sandbox hides them."""
    searches_through_gateway = False
    """Whether its web searches go through the gateway, and so can be metered."""
    pins_model = True
    """Whether a link names the exact model that must answer."""
    is_experimental = False
    """Whether this support has never been run against the real program. `harness doctor` says so."""

    @abstractmethod
    def build_command(self, invocation: CliInvocation) -> CliCommand:
        """Build the command for one headless call."""

    @abstractmethod
    def is_final_event(self, event: RawEvent) -> bool:
        """Whether the answer is complete once this event has been printed."""

    @abstractmethod
    def read_output(self, events: Sequence[RawEvent]) -> CliOutput:
        """Read the answer, or the error, from all the events of one call."""

    def redirect(self, gateway: GatewayAddress, arguments: Sequence[str], scratch: Path) -> CliCommand:
        """Point the user's own command line at the gateway, for `harness meter`.

        A CLI overrides this if the usual base URL variables are not enough.
        """
        return CliCommand(arguments=arguments)

    def read_session_id(self, events: Sequence[RawEvent]) -> str | None:
        """Read the id by which a later call can continue this session. None if the CLI cannot do that."""
        return None

    def login_problem(self, files: Mapping[str, bytes]) -> str | None:
        """Say why these login files must not be used, or return None if they may."""
        return None

    def effort_for(self, link: Link) -> Effort | None:
        """The link's reasoning effort, or None if this CLI cannot be asked for it."""
        return link.effort if link.effort in self.efforts else None
