"""A fake agent CLI, which runs the Python that a test writes for it.

That code can call `say` to print an event, `ask` to send one request through the gateway, and `finish` to
print the final answer.
"""

import json
import sys

MODEL = "claude-fake-1"
LINK = f"claude:{MODEL}"

_PRELUDE = f"""#!{sys.executable} -S
import json, os, subprocess, sys, time
if "--version" in sys.argv:
    print("1.2.3")
    sys.exit()

def say(**event):
    print(json.dumps(event), flush=True)

def finish(text, **more):
    say(type="result", result=text if isinstance(text, str) else json.dumps(text), **more)

def ask(model={MODEL!r}, **fields):
    from http.client import HTTPConnection
    _, _, host, base = os.environ["ANTHROPIC_BASE_URL"].split("/", 3)
    body = dict(model=model, messages=[dict(role="user", content="Hello.")], **fields)
    server = HTTPConnection(host)
    key = {{"x-api-key": os.environ["ANTHROPIC_API_KEY"]}}
    server.request("POST", "/" + base + "/v1/messages", json.dumps(body), key)
    reply = json.load(server.getresponse())
    if "content" not in reply:
        sys.exit(str(reply))
    return reply["content"][0]["text"]
"""


def install(terminal, program, name="claude"):
    """Put a fake CLI that runs `program` on the terminal's PATH."""
    folder = terminal.home / "bin"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"{_PRELUDE}\n{program}\n")
    (folder / name).chmod(0o755)
    terminal.environment["PATH"] = f"{folder}:{terminal.environment['PATH']}"


def log_in(terminal, path=".claude/.credentials.json", token="t" * 40):
    """Write a subscription's login file in the terminal's home, and return its path."""
    file = terminal.home / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"token": token}))
    return file
