"""Anthropic's Messages format."""

import re

from harness.adapters.http.formats.anthropic_messages.limits import cap_request
from harness.adapters.http.formats.anthropic_messages.reply import MessagesReader
from harness.adapters.http.formats.anthropic_messages.request import append_turns, write_request
from harness.adapters.http.formats.base import ApiFormat

__all__ = ["MESSAGES", "PATH", "write_request"]

PATH = "/v1/messages"
MESSAGES = ApiFormat(
    paid_paths=re.compile(PATH),
    token_count_paths=re.compile(f"{PATH}/count_tokens"),
    cap_request=cap_request,
    reader=MessagesReader(),
    append_turns=append_turns,
)
