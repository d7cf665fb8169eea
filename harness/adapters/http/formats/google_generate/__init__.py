"""Google's generateContent format."""

import re

from harness.adapters.http.formats.base import ApiFormat
from harness.adapters.http.formats.google_generate.limits import MODELS_PATH, PAID_PATHS, cap_request
from harness.adapters.http.formats.google_generate.reply import GenerateReader
from harness.adapters.http.formats.google_generate.request import (
    append_turns,
    path_for,
    thinking,
    write_request,
)

__all__ = ["GENERATE", "path_for", "thinking", "write_request"]

GENERATE = ApiFormat(
    paid_paths=PAID_PATHS,
    token_count_paths=re.compile(MODELS_PATH + r"/[\w.-]+:countTokens"),
    cap_request=cap_request,
    reader=GenerateReader(),
    append_turns=append_turns,
)
