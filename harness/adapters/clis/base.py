"""What the runner needs to know of a CLI."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.adapters.http.exchange import Document
from harness.adapters.http.formats.base import ApiFormat
from harness.adapters.links import Effort, Link
from harness.adapters.messages import Mode
from harness.ledger.accounts import Usage


@dataclass(frozen=True)
class GatewayAddress:
    """The gateway, as a program sees it."""

    url: str
    token: str


@dataclass(frozen=True)
class CliInvocation:
    """One call of a CLI."""

    link: Link
    system: str
    prompt: str
    schema: Mapping[str, Any] | None
    mode: Mode
    max_output_tokens: int
    home: Path
    """Fresh, and outside the folder that it works in."""
    folder: Path
    temporary: Path
    endpoint: GatewayAddress | None
    """None if it runs on its own login."""
    contained: bool
    """Whether our sandbox holds it with no network, so that a shell is safe."""
    keeps_session: bool = False
    session: str | None = None
    """The one that it is to continue."""

    @property
    def has_shell(self) -> bool:
        return self.contained and self.mode == "write"

    @property
    def whole_prompt(self) -> str:
        """For a CLI that takes no system prompt and no schema."""
        schema = f"\n\nYour last message must be JSON that fits this schema: {json.dumps(self.schema)}"
        return f"{self.system}{schema if self.schema else ''}\n\n{self.prompt}"


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    stdin: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    """To write first, below the home folder."""


@dataclass(frozen=True)
class CliOutput:
    """A CLI's own account of a call."""

    text: str = ""
    error: str | None = None
    status: int | None = None
    """The API's, if it gives one for its error."""
    model: str | None = None
    usage: Usage | None = None
    resets_at: float | None = None


@dataclass(frozen=True)
class Login:
    """Where a CLI keeps its subscription."""

    folder: str
    """Below the home folder."""
    files: Sequence[str]
    """The first shows that it is logged in."""
    advice: str
    moved_by: str | None = None
    """The variable that can name another folder."""
    token_variable: str | None = None


class Cli(ABC):
    install: str
    api_format: ApiFormat | None
    """None if it talks only to its maker's own service."""
    upstream: str | None
    login: Login
    efforts: Sequence[Effort]
    markers: Sequence[str] = ()
    """Variables that it sets for the commands that it runs."""
    project_settings: Sequence[str] = ()
    """What it would load from the working folder, and has no switch for. The sandbox hides these."""
    searches_through_gateway = False
    pins_model = True

    @abstractmethod
    def launch(self, order: CliInvocation) -> Launch: ...

    @abstractmethod
    def is_last(self, event: Document) -> bool:
        """Whether its answer is whole with this line of output."""

    @abstractmethod
    def read(self, events: Sequence[Document]) -> CliOutput: ...

    def redirect(self, endpoint: GatewayAddress, arguments: Sequence[str], scratch: Path) -> Launch:
        """Point the user's own command line at the gateway, where the usual variables do not."""
        return Launch(arguments)

    def session_in(self, events: Sequence[Document]) -> str | None:
        """The id by which `launch` can continue it. None for a CLI that is always briefed afresh."""
        return None

    def check_login(self, files: Mapping[str, bytes]) -> str | None:
        """What is wrong with it, if anything."""
        return None

    def effort_for(self, link: Link) -> Effort | None:
        return link.effort if link.effort in self.efforts else None


def last_of(events: Sequence[Document], **fields: str) -> Document:
    matches = (e for e in reversed(events) if all(e.get(key) == value for key, value in fields.items()))
    return next(matches, {})


def as_toml(value: object) -> str:
    """One inline value."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
