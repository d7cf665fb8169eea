"""A request to a model and its reply, in a form that is the same for every provider."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic_core import to_json

from harness.adapters.links import Link
from harness.files import File
from harness.workspace.copy import Copy, IgnoredChanges

Mode = Literal["read", "write", "web"]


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
class ModelRequest:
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
    follow_up: str | None = None

    def prompt_for(self, link: Link) -> str:
        """For a CLI. One that continues is told only what is new."""
        return self.follow_up if self.follow_up and self.session_on(link) else self.stable + self.fresh

    def session_on(self, link: Link) -> str | None:
        """The one to continue, if there is one."""
        talk = self.conversation
        return talk.session if talk and self.follow_up and talk.link == link else None

    @property
    def prompt_bytes(self) -> int:
        return len((self.system + self.stable + self.fresh).encode()) + len(to_json(self.schema))

    @property
    def likely_prompt_tokens(self) -> int:
        """For fitting a context. Money is reserved on a ceiling instead."""
        return self.prompt_bytes // 3


@dataclass(frozen=True)
class ModelReply:
    text: str
    truncated: bool = False
    model: str | None = None
    """The one that really answered, if that is known."""
    media_type: str | None = None
    """Set if `text` is a file in base64."""
    changes: Mapping[str, File | None] | None = None
    """What an agent did to its copy; None for a file that it deleted."""
    not_taken: IgnoredChanges = field(default_factory=dict)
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
