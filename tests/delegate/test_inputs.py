"""What `harness delegate` sends of stdin and of each --file."""

import json

from tests.delegate.helpers import FIRST, write_route
from tests.support.formats import prompt_of


def test_material_that_is_piped_in_and_not_sent_is_pointed_out(terminal):
    write_route(terminal, "cheap", FIRST)
    with terminal.routes.open() as stdin:
        assert "add --file -" in terminal.delegate("cheap", "Hi.", stdin=stdin).err


def test_files_go_as_data_or_as_attachments(terminal, provider):
    write_route(terminal, "media", FIRST)
    (terminal.home / "a.txt").write_text("the text")
    (terminal.home / "b.png").write_bytes(b"\x89PNG\0")
    assert terminal.delegate("media", "Compare.", "--file", "a.txt", "--file", "b.png").json["success"]
    assert "file a.txt>\nthe text\n</data-" in prompt_of(provider.requests[0])
    assert "data:image/png;base64,iVBORwA=" in json.dumps(provider.requests[0])
