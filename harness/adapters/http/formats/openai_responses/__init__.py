"""OpenAI's Responses format. Only other programs use it, through the gateway, so we write no requests."""

import re

from harness.adapters.http.formats.base import ApiFormat
from harness.adapters.http.formats.openai_responses.limits import cap_request
from harness.adapters.http.formats.openai_responses.reply import ResponsesReader

RESPONSES = ApiFormat(
    paid_paths=re.compile("/responses"),
    token_count_paths=re.compile("/responses/input_tokens"),
    cap_request=cap_request,
    reader=ResponsesReader(),
)
