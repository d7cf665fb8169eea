"""What dispatch needs of any way to reach a model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, Self

from pydantic_core import to_json

from harness.files import File
from harness.keys import SHORTEST_REAL_KEY
from harness.spend.gate import Tab
from harness.spend.prices import FREE, Rates
from harness.workspace.copy import Copy, NotTaken

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Mode = Literal["read", "write", "web"]
OutputLimitField = Literal["max_tokens", "max_completion_tokens"]
JsonMode = Literal["json_schema", "json_object"]


@dataclass(frozen=True)
class Provider:
    """A model API."""

    name: str
    api: str
    base_url: str
    key_variable: str
    needs_key: bool
    key: str = field(default="", repr=False)
    max_concurrent: int = 64
    output_limit_field: OutputLimitField = "max_tokens"
    json_mode: JsonMode = "json_schema"
    priced_as: str | None = None
    """Its id in genai-prices."""
    free: bool = False
    prices: Mapping[str, Rates] = field(default_factory=dict)

    @property
    def lacks_key(self) -> bool:
        return self.needs_key and not self.key

    @property
    def secret(self) -> bytes | None:
        return self.key.encode() if len(self.key) >= SHORTEST_REAL_KEY else None

    def declared_rates(self, model: str) -> Rates | None:
        """From the route table. None leaves it to a catalogue."""
        return FREE if self.free else self.prices.get(model)


@dataclass(frozen=True)
class CliProvider:
    """An agent CLI."""

    name: str
    api: str
    command: str
    upstream: str | None
    """The provider that its requests are metered on. None if there is none."""
    unmetered: bool
    """Whether the table lets it run on its own login."""
    max_concurrent: int
    max_calls: int
    max_minutes: float
    read: Sequence[Path] = ()


@dataclass(frozen=True)
class Link:
    provider: str
    model: str
    vendors: frozenset[str] = frozenset()
    """Every name that the model's maker goes by."""
    effort: Effort | None = None
    pin: tuple[str, ...] = ()
    context_tokens: int | None = None

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    base64: str


@dataclass
class Conversation:
    """What lets a CLI go on from its last turn. It lasts for one command."""

    folder: Path
    link: Link | None = None
    session: str | None = None


@dataclass(frozen=True)
class Query:
    system: str
    stable: str
    """The part of the brief that many calls share. It goes first, so that prompt caches hit."""
    fresh: str
    schema: Mapping[str, Any] | None
    max_output_tokens: int
    timeout_seconds: float
    stall_seconds: float = 600
    mode: Mode = "read"
    workspace: Copy | Path | None = None
    """Where a link with tools works. A path is the user's own folder."""
    attachments: Sequence[Attachment] = ()
    wants_image: bool = False
    bundle: str = ""
    conversation: Conversation | None = None
    sequel: str | None = None

    def prompt_for(self, link: Link) -> str:
        """For a CLI. One that continues is told only what is new."""
        return self.sequel if self.sequel and self.session_on(link) else self.stable + self.fresh

    def session_on(self, link: Link) -> str | None:
        """The one to continue, if there is one."""
        talk = self.conversation
        return talk.session if talk and self.sequel and talk.link == link else None

    @property
    def prompt_bytes(self) -> int:
        return len((self.system + self.stable + self.fresh).encode()) + len(to_json(self.schema))

    @property
    def likely_prompt_tokens(self) -> int:
        """For fitting a context. Money is reserved on a ceiling instead."""
        return self.prompt_bytes // 3


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False
    model: str | None = None
    """The one that really answered, if that is known."""
    media_type: str | None = None
    """Set if `text` is a file in base64."""
    changes: Mapping[str, File | None] | None = None
    """What an agent did to its copy; None for a file that it deleted."""
    not_taken: NotTaken = field(default_factory=dict)
    effort_ignored: bool = False
    continued: bool = False

    def to_json(self) -> str:
        texts = {path: file and file.content.decode("latin-1") for path, file in (self.changes or {}).items()}
        return json.dumps(vars(self) | {"changes": None if self.changes is None else texts})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        changes = fields["changes"] and {
            k: None if v is None else File(v.encode("latin-1")) for k, v in fields["changes"].items()
        }
        return cls(**fields | {"changes": changes})


@dataclass(frozen=True)
class Facts:
    """What a probe learnt."""

    rates: Rates | None = None
    context_tokens: int | None = None
    version: str | None = None
    effort_ignored: bool = False


class Adapter(Protocol):
    """Each method raises a `LinkError` where the fault lies with the link."""

    async def probe(self, link: Link, image: bool = False) -> Facts:
        """Check, at no cost, that the link could answer, with text or else with an image."""

    async def quote(self, link: Link, query: Query) -> int:
        """The most that an attempt's first request can cost, in nano-dollars."""

    async def complete(self, link: Link, query: Query, tab: Tab) -> Reply:
        """Make one attempt. Every request that it sends is reserved on `tab` first, and settled after.

        The reply is kept on `tab` before it is returned.
        """

    async def aclose(self) -> None: ...
