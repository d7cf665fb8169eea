"""Reading an agent CLI's output events, whose shape may change with any release."""

import pytest

from harness.adapters.registry import CLIS

UNKNOWN_EVENT = {"type": "something.new", "message": 7, "item": "text"}
ODD_USAGE = {"input_tokens": "many", "output_tokens": -1}
CLAUDE_EVENTS = [{"type": "result", "result": "Done.", "usage": ODD_USAGE}]
EVENTS_WITH_ODD_USAGE = {
    "claude": CLAUDE_EVENTS,
    "amp": [{"type": "assistant", "message": {"usage": ODD_USAGE}}, *CLAUDE_EVENTS],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}},
        {"type": "turn.completed", "usage": ODD_USAGE},
    ],
    "gemini": [
        {"type": "message", "role": "assistant", "content": "Done."},
        {"type": "result", "status": "success", "stats": ODD_USAGE},
    ],
    "agy": [{"event": "result", "result": {"status": "SUCCESS", "response": "Done.", "usage": []}}],
    "kimi": [{"role": "assistant", "content": "Done."}],
}


@pytest.mark.parametrize("name", CLIS)
def test_an_answer_survives_unknown_events_and_unreadable_usage(name):
    output = CLIS[name].read_output([UNKNOWN_EVENT, *EVENTS_WITH_ODD_USAGE[name], UNKNOWN_EVENT])
    assert output.text == "Done."
    assert output.usage is None


@pytest.mark.parametrize("name", CLIS)
def test_unknown_events_alone_are_no_answer(name):
    assert CLIS[name].read_output([UNKNOWN_EVENT]).text == ""
