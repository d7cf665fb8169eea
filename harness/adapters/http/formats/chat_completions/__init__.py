"""The Chat Completions format, which OpenAI, OpenRouter and most other servers share."""

import re

from harness.adapters.http.formats.base import ApiFormat
from harness.adapters.http.formats.chat_completions.limits import cap_request, is_added_event
from harness.adapters.http.formats.chat_completions.reply import ChatReader
from harness.adapters.http.formats.chat_completions.request import append_turns, write_request

__all__ = ["CHAT", "PATH", "write_request"]

PATH = "/chat/completions"
CHAT = ApiFormat(
    paid_paths=re.compile(PATH),
    cap_request=cap_request,
    reader=ChatReader(),
    append_turns=append_turns,
    is_added_event=is_added_event,
)
