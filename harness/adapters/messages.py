"""A request to a model and its reply, in a form that is the same for every provider."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, ConfigDict, PlainSerializer, TypeAdapter
from pydantic_core import to_json

from harness.adapters.agent_options import AgentOptions
from harness.adapters.links import Link
from harness.files import File
from harness.text import clean_text
from harness.workspace.changes import IgnoredChanges

Mode = Literal["read", "write", "web"]

DEFAULT_STALL_SECONDS = 300
_LIKELY_BYTES_PER_TOKEN = 3


@dataclass(frozen=True)
class Text:
    """A part of a message that is text."""

    text: str
    cacheable: bool = False
    """Whether many requests begin with this text, so that a provider should cache up to its end."""


@dataclass(frozen=True)
class FileBundle(Text):
    """The workspace's files as text. An agent CLI is not sent it, since it can read the files itself."""

    cacheable: bool = True


@dataclass(frozen=True)
class Attachment:
    """A part of a message that is a file, such as an image or a PDF."""

    name: str
    media_type: str
    base64: str

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


Part = Text | Attachment


@dataclass(frozen=True)
class Message:
    """One turn of a conversation with a model."""

    role: Literal["user", "assistant"]
    parts: Sequence[Part]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def attachments(self) -> list[Attachment]:
        return [part for part in self.parts if isinstance(part, Attachment)]


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """The JSON schema of its arguments."""

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return len(to_json([self.name, self.description, self.parameters]))


@dataclass(frozen=True)
class ToolCall:
    """A model's request to use a tool. Nothing in it has been checked."""

    id: str
    name: str
    arguments: str
    """JSON text, as the model wrote it. It may be broken or cut off."""


@dataclass(frozen=True)
class ToolResult:
    """What a model is told of one of its tool calls."""

    call: ToolCall
    text: str
    is_error: bool = False


@dataclass(frozen=True, kw_only=True)
class AssistantTurn:
    """The parts of a reply that only a request with tools has. The field names are a stored format."""

    calls: Sequence[ToolCall] = ()
    native: Any = None
    """The reply as a list of its API's own messages, with any signed reasoning, to be sent back unchanged."""
    has_malformed_call: bool = False
    """Whether the provider dropped a call that it could not read."""
    tokens: int | None = None
    """The tokens of the prompt and the reply together, or more. None if the provider's count is in doubt."""
    upstream: str | None = None
    """The host behind OpenRouter that answered."""
    request_id: int | None = None
    """The id of the request's reservation in the ledger."""
    reserved: int = 0
    cost: int = 0


@dataclass(frozen=True)
class PastTurn:
    """An earlier reply in a conversation, and what the model was told next."""

    reply: AssistantTurn
    results: Sequence[ToolResult]
    """One for each of the reply's calls, in their order."""
    reminder: str = ""
    """The user's next message, if the reply had no calls."""

    @cached_property
    def reply_bytes(self) -> int:
        """The size of the reply as it is sent back, with its signatures."""
        return len(to_json(self.reply.native))

    @cached_property
    def result_bytes(self) -> int:
        """The size of the results and the reminder."""
        return len("".join([self.reminder, *(result.text for result in self.results)]).encode())


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """One request to a model. Each adapter translates it into its own API's format."""

    system: str
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None = None
    """The JSON schema of the reply. None asks for prose."""
    tools: Sequence[ToolSpec] = ()
    """With tools there is no `schema`, and the reply has a `turn`."""
    turns: Sequence[PastTurn] = ()
    """What followed `messages`, all on this link. Each request of a conversation only adds to the last."""
    session_id: str | None = None
    """The same for every request of one conversation."""
    max_output_tokens: int
    timeout_seconds: float
    """The limit on the whole attempt."""
    stall_seconds: float | None = None
    """The limit on silence within the attempt, if the route sets one."""
    ignored_upstreams: Sequence[str] = ()
    """The hosts behind OpenRouter that have refused this request, each as an `UpstreamError` named it."""
    mode: Mode = "read"
    wants_image: bool = False
    agent: AgentOptions = field(default_factory=AgentOptions)

    @property
    def text(self) -> str:
        """The messages as one text, for an API that takes a single prompt."""
        return "\n\n".join(message.text for message in self.messages)

    @property
    def attachments(self) -> list[Attachment]:
        return [attachment for message in self.messages for attachment in message.attachments]

    @property
    def own_text_bytes(self) -> int:
        """The size of the text that we wrote, all of which any server must show its model."""
        return len((self.system + self.text).encode()) + sum(turn.result_bytes for turn in self.turns)

    @property
    def prompt_bytes(self) -> int:
        definitions = len(to_json(self.schema)) + sum(tool.size for tool in self.tools)
        return self.own_text_bytes + definitions + sum(turn.reply_bytes for turn in self.turns)

    @property
    def likely_prompt_tokens(self) -> int:
        """An estimate of the prompt's size, to fit a context window. Money is reserved on a true ceiling."""
        by_size = self.prompt_bytes // _LIKELY_BYTES_PER_TOKEN
        if self.turns and (counted := self.turns[-1].reply.tokens):
            # Either can be much too high: signatures have many bytes, and a count in doubt is rounded up.
            return min(by_size, counted + self.turns[-1].result_bytes // _LIKELY_BYTES_PER_TOKEN)
        return by_size

    def prompt_for(self, link: Link) -> str:
        """The prompt for an agent CLI. One that continues its session is told only what is new."""
        if self.agent.follow_up and self.agent.session_on(link):
            return self.agent.follow_up
        return self.text

    def with_cacheable_brief(self) -> Self:
        """The same request, with all that comes before its turns marked as cacheable if it has tools."""
        *earlier, last = self.messages
        texts = [index for index, part in enumerate(last.parts) if isinstance(part, Text)]
        if not (self.tools and texts):
            return self
        parts = [
            Text(part.text, cacheable=True) if isinstance(part, Text) and index == texts[-1] else part
            for index, part in enumerate(last.parts)
        ]
        return replace(self, messages=[*earlier, replace(last, parts=parts)])

    def without_bundle(self) -> Self:
        """The same request for a link that can read the workspace."""
        messages = [
            replace(message, parts=[part for part in message.parts if not isinstance(part, FileBundle)])
            for message in self.messages
        ]
        return replace(self, messages=messages)


def _file_from_stored(value: object) -> object:
    return File(value.encode("latin-1")) if isinstance(value, str) else value


def _file_to_stored(file: File) -> str:
    return file.content.decode("latin-1")


# Latin-1 gives each byte one character, so any content survives a trip through JSON.
StoredFile = Annotated[File, BeforeValidator(_file_from_stored), PlainSerializer(_file_to_stored)]


@pydantic.dataclasses.dataclass(frozen=True, config=ConfigDict(defer_build=True))
class ModelReply:
    """A model's reply, from any provider. Its text is cleaned here, so later code can store and send it.

    The ledger keeps each reply as JSON for a resume, so the field names are a stored format.
    """

    text: Annotated[str, AfterValidator(clean_text)]
    truncated: bool = False
    """Whether the reply was cut off at the output limit."""
    model: str | None = None
    """The model that really answered, if that is known."""
    media_type: str | None = None
    """Set if `text` is a file in base64."""
    changes: Mapping[str, StoredFile | None] | None = None
    """The files that an agent changed in its copy, with None for each that it deleted."""
    not_taken: IgnoredChanges = field(default_factory=dict)
    """The agent's changes that were left out of `changes`, and why."""
    effort_ignored: bool = False
    continued: bool = False
    """Whether an agent CLI continued its earlier session."""
    refusal: str | None = None
    """Why the model or its filter refused, if it did. A refusal is paid for, so it is kept like any reply."""
    turn: AssistantTurn | None = None
    """Set if the request offered tools, whether or not the model called one."""

    def to_json(self) -> str:
        # The json module, unlike pydantic's own writer, can escape a file name that is not UTF-8.
        return json.dumps(_REPLY.dump_python(self))

    @staticmethod
    def from_json(text: str) -> "ModelReply":
        return _REPLY.validate_python(json.loads(text))


_REPLY = TypeAdapter(ModelReply)
