"""OpenAI's Responses format. We use it for requests with tools, and other programs through the gateway."""

import re

from harness.adapters.http.formats.base import ApiFormat
from harness.adapters.http.formats.openai_responses.limits import cap_request
from harness.adapters.http.formats.openai_responses.reply import ResponsesReader
from harness.adapters.http.formats.openai_responses.request import append_turns, write_request

__all__ = ["PATH", "RESPONSES", "write_request"]

PATH = "/responses"
RESPONSES = ApiFormat(
    paid_paths=re.compile(PATH),
    token_count_paths=re.compile(f"{PATH}/input_tokens"),
    cap_request=cap_request,
    reader=ResponsesReader(),
    append_turns=append_turns,
)
