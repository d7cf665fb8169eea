"""Saving a generated image, over nothing."""

import binascii
import mimetypes
import os
from base64 import b64decode
from pathlib import Path

from harness.contracts.envelopes.base import Prose
from harness.errors import ConfigError, FailClosedError


def check_destination(chosen: Path | None) -> None:
    if chosen and os.path.lexists(chosen):
        raise ConfigError(f"{chosen} exists, and nothing is overwritten: name a new file")
    folder = chosen.absolute().parent if chosen else Path.cwd()
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise ConfigError(f"{folder} is not a folder that can be written: name another with --to")


def save_image(image: Prose, chosen: Path | None, run_id: str) -> Path:
    media_type = image.media_type or ""
    suffix = mimetypes.guess_extension(media_type) if media_type.startswith("image/") else None
    path = (chosen or Path(f"image-{run_id}{suffix or '.img'}")).absolute()
    try:
        content = b64decode(image.text, validate=True)
        with path.open("xb") as file:
            file.write(content)
    except (OSError, binascii.Error, ValueError) as error:
        raise FailClosedError(f"the image was not saved, but the ledger has the reply: {error}") from error
    return path
