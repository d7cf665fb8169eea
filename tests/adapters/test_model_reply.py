"""A model's reply as it enters, and as the ledger keeps it."""

from harness.adapters.messages import ModelReply
from harness.files import File

STORED = (
    '{"text": "Done.", "truncated": false, "model": "m", "media_type": null, '
    '"changes": {"a.bin": "\\u00ff\\u0000", "empty": "", "gone": null, "\\udcff": "x"}, '
    '"not_taken": {"run.sh": "mode"}, "effort_ignored": false, "continued": true}'
)
REPLY = ModelReply(
    "Done.",
    model="m",
    changes={"a.bin": File(b"\xff\0"), "empty": File(b""), "gone": None, "\udcff": File(b"x")},
    not_taken={"run.sh": "mode"},
    continued=True,
)


def test_a_stored_reply_loads():
    assert ModelReply.from_json(STORED) == REPLY


def test_a_reply_is_stored_in_the_same_form_with_new_fields_last():
    assert REPLY.to_json().replace(', "refusal": null, "turn": null', "") == STORED


def test_no_changes_differs_from_no_copy_after_storing():
    assert ModelReply.from_json(ModelReply("Done.", changes={}).to_json()).changes == {}
    assert ModelReply.from_json(ModelReply("Done.").to_json()).changes is None


def test_a_changed_file_keeps_its_mode():
    script = File(b"exit", executable=True)
    assert ModelReply("Done.", changes={"run.sh": script}).changes == {"run.sh": script}


def test_text_is_cleaned_as_it_enters():
    assert ModelReply("a\ud800").text == "a?"
