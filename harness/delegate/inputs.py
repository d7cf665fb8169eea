"""The brief for a delegated task, from what was typed, piped and attached."""

import fcntl
import mimetypes
import os
import shlex
import sys
import termios
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.adapters.messages import AgentOptions, Attachment
from harness.contracts.brief import Brief, as_data
from harness.errors import ConfigError
from harness.files import File
from harness.keys import held_in
from harness.text import say
from harness.workspace.snapshot import SecretFilter

MAX_BYTES = 20_000_000
_STDIN = "-"
_MEDIA = ("image/", "audio/", "video/", "application/pdf")
mimetypes.add_type("image/webp", ".webp")


def gather(prompt: str | None, files: Sequence[str], secrets: SecretFilter) -> Brief:
    if prompt is None and (sys.stdin is None or sys.stdin.isatty()):
        raise ConfigError("no prompt: give it as an argument, or pipe it in")
    prompt = _STDIN if prompt is None else prompt
    if [prompt, *files].count(_STDIN) > 1:
        raise ConfigError("stdin can be read only once: with --file -, give the prompt as an argument")
    if _STDIN not in (prompt, *files) and _stdin_has_data():
        say("warning: what is piped in is not sent unless you add --file -")
    reader = _Reader(secrets)
    typed = reader.read(prompt) if prompt == _STDIN else reader.checked("the prompt", os.fsencode(prompt))
    if (task := typed.text) is None:
        raise ConfigError("the prompt is not UTF-8 text; attach other material with --file")
    if not task.strip():
        raise ConfigError("the prompt is empty")
    shown = ""
    attachments = []
    for name in files:
        file = reader.read(name)
        media_type = mimetypes.guess_type(name)[0] or ""
        if file.text is not None and media_type != "application/pdf":
            shown += as_data("input" if name == _STDIN else f"file {name}", file.text) + "\n"
        elif media_type.startswith(_MEDIA):
            attachments.append(Attachment(Path(name).name, media_type, b64encode(file.content).decode()))
        else:
            raise ConfigError(
                f"{name}: not UTF-8 text, and not named as an image, a recording, a video or a PDF"
            )
    fresh = f"{shown}# The task\n\n{task}" if shown else task
    return Brief(body=fresh, agent=AgentOptions(workspace=Path.cwd()), attachments=attachments)


def _stdin_has_data() -> bool:
    with suppress(OSError):
        return not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    return False


class _Reader:
    def __init__(self, secrets: SecretFilter) -> None:
        self._secrets = secrets
        self._room = MAX_BYTES

    def read(self, name: str) -> File:
        label = "stdin" if name == _STDIN else name
        try:
            with open(
                0 if name == _STDIN else os.path.expanduser(name), "rb", closefd=name != _STDIN
            ) as file:
                read = self.checked(label, file.read(self._room + 1))
        except OSError as error:
            raise ConfigError(f"{label}: {error.strerror}") from error
        if reason := self._secrets.reason(os.path.normpath(label), read.content):
            advice = f"if it is no secret, add --include {shlex.quote(os.path.normpath(label))}"
            raise ConfigError(f"{label} {reason}, so it was not sent; {advice}")
        return read

    def checked(self, label: str, content: bytes) -> File:
        self._room -= len(content)
        if self._room < 0:
            raise ConfigError(f"{label}: the prompt and its files are over the limit of {MAX_BYTES:,} bytes")
        if variable := held_in(content, self._secrets.keys):
            raise ConfigError(f"{label} holds the value of {variable}, so it was not sent")
        return File(content)
