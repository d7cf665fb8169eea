"""Signing a scripted model's reasoning as Claude does: together with all that came before it."""

import json
import re
from hashlib import sha256

from tests.support.formats import tool_results

_HISTORY_FIELDS = ("messages", "contents", "input")
_BOUND_FIELDS = ("model", "system", "systemInstruction", "instructions", "tools")
_SIGNATURE = re.compile(r"signed-[0-9a-f]{32}")
# A cache mark may move on.
_CACHE_MARK = ', "cache_control": {"type": "ephemeral"}'
_CALL = re.compile(r'"type": "(tool_use|function_call)"|"functionCall": |"function": {')


class Signatures:
    """Signs the turns of our own loop, which is known by its `finish` tool. An agent CLI is left alone."""

    def __init__(self):
        self._signed = set()
        self._unsigned = set()

    def sign(self, request, *, has_reasoning):
        """Return the signature for the reply to this request, or None if it gets none."""
        if not _is_ours(request):
            return None
        *_, (signature, _) = _entries(request)
        (self._signed if has_reasoning else self._unsigned).add(signature)
        return signature if has_reasoning else None

    def fault_in(self, request):
        """Say why a provider would refuse this conversation, if it would."""
        if not _is_ours(request):
            return None
        calls = 0
        for signature, entry in list(_entries(request))[:-1]:
            found = _SIGNATURE.search(entry)
            if found and found[0] != signature:
                return "invalid signature: it, or something before it, has changed"
            if not found and signature in self._signed and signature not in self._unsigned:
                return "a turn has lost its signed reasoning"
            calls += len(_CALL.findall(entry))
        return None if calls == len(tool_results(request)) else "each tool call needs one result"


def _is_ours(request):
    return '"name": "finish"' in json.dumps(request.get("tools"))


def _entries(request):
    """Yield each entry of the history as JSON, after the signature of what precedes it. The last is empty."""
    so_far = sha256(json.dumps([request.get(name) for name in _BOUND_FIELDS]).encode())
    history = next(request[name] for name in _HISTORY_FIELDS if name in request)
    for entry in (*(json.dumps(entry).replace(_CACHE_MARK, "") for entry in history), ""):
        yield f"signed-{so_far.hexdigest()[:32]}", entry
        so_far.update(entry.encode())
