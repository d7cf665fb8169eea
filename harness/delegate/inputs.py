"""Building a delegated task's brief from the prompt, stdin and each `--file`."""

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
from typing import BinaryIO

from harness.adapters.agent_options import AgentOptions
from harness.adapters.messages import Attachment
from harness.contracts.brief import Brief, as_data
from harness.errors import ConfigError
from harness.files import File
from harness.keys import held_in
from harness.templates import render
from harness.text import say
from harness.workspace.secret_filter import SecretFilter

_MAX_INPUT_BYTES = 20_000_000
_STDIN = "-"
_STDIN_DESCRIPTOR = 0
_PDF = "application/pdf"
_ATTACHABLE_TYPES = ("image/", "audio/", "video/", _PDF)
mimetypes.add_type("image/webp", ".webp")


def build_brief(prompt: str | None, files: Sequence[str], secrets: SecretFilter) -> Brief:
    """Read the prompt and the files into a brief. A text file is shown as data, and media is attached.

    A prompt of None, and a prompt or a file named "-", is read from stdin.
    """
    if prompt is None:
        if sys.stdin is None or sys.stdin.isatty():
            raise ConfigError("no prompt: give it as an argument, or pipe it in")
        prompt = _STDIN
    _check_use_of_stdin([prompt, *files])
    reader = _InputReader(secrets)
    task = reader.read_prompt(prompt)
    data_blocks = []
    attachments = []
    for name in files:
        file = reader.read_file(name)
        media_type = mimetypes.guess_type(name)[0] or ""
        if file.text is not None and media_type != _PDF:
            data_blocks.append(as_data("input" if name == _STDIN else f"file {name}", file.text))
        elif media_type.startswith(_ATTACHABLE_TYPES):
            encoded = b64encode(file.content).decode()
            attachments.append(Attachment(name=Path(name).name, media_type=media_type, base64=encoded))
        else:
            raise ConfigError(
                f"{name}: not UTF-8 text, and not named as an image, a recording, a video or a PDF"
            )
    body = render("delegate", "brief.j2", data_blocks=data_blocks, task=task) if data_blocks else task
    return Brief(body=body, agent=AgentOptions(workspace=Path.cwd()), attachments=attachments)


def _check_use_of_stdin(sources: Sequence[str]) -> None:
    if sources.count(_STDIN) > 1:
        raise ConfigError("stdin can be read only once: with --file -, give the prompt as an argument")
    if _STDIN not in sources and _stdin_has_data():
        say("warning: what is piped in is not sent unless you add --file -")


def _stdin_has_data() -> bool:
    with suppress(OSError):
        if not os.isatty(_STDIN_DESCRIPTOR):
            waiting_bytes = fcntl.ioctl(_STDIN_DESCRIPTOR, termios.FIONREAD, bytes(4))  # fills in a C int
            return any(waiting_bytes)
    return False


class _InputReader:
    """Reads one task's inputs. It refuses secrets, and holds the inputs to one size limit together."""

    def __init__(self, secrets: SecretFilter) -> None:
        self._secrets = secrets
        self._bytes_left = _MAX_INPUT_BYTES

    def read_prompt(self, prompt: str) -> str:
        if prompt == _STDIN:
            text = self.read_file(_STDIN).text
        else:
            text = self._accept("the prompt", os.fsencode(prompt)).text
        if text is None:
            raise ConfigError("the prompt is not UTF-8 text; attach other material with --file")
        if not text.strip():
            raise ConfigError("the prompt is empty")
        return text

    def read_file(self, name: str) -> File:
        label = "stdin" if name == _STDIN else name
        try:
            with _open(name) as stream:
                content = stream.read(self._bytes_left + 1)
        except OSError as error:
            raise ConfigError(f"{label}: {error.strerror}") from error
        file = self._accept(label, content)
        path = os.path.normpath(label)
        if reason := self._secrets.reason(path, content):
            advice = f"if it is no secret, add --include {shlex.quote(path)}"
            raise ConfigError(f"{label} {reason}, so it was not sent; {advice}")
        return file

    def _accept(self, label: str, content: bytes) -> File:
        """Count `content` against the size limit, and check that it holds no API key."""
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise ConfigError(
                f"{label}: the prompt and its files are over the limit of {_MAX_INPUT_BYTES:,} bytes"
            )
        if variable := held_in(content, self._secrets.keys):
            raise ConfigError(f"{label} holds the value of {variable}, so it was not sent")
        return File(content)


def _open(name: str) -> BinaryIO:
    if name == _STDIN:
        return open(_STDIN_DESCRIPTOR, "rb", closefd=False)
    return open(os.path.expanduser(name), "rb")
