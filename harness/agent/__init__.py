"""Roles that read, edit, run and measure before they answer.

| Module | Job |
|---|---|
| `agent` | The way in for every workflow: chooses between one reply and turns with tools |
| `loop` | One call with tools: a turn, its tool calls, and the next turn |
| `tools` | What each tool is and does |
| `finish` | Reading the answer that ends a call |
| `working_copy` | The sandboxed copy that the tools act on |
| `user_folder` | Working on a copy of a folder of the user's, and bringing the changes back |
| `conversation` | What the model has been told, and the summary that a new conversation begins with |
| `allowance` | The turns and dollars that a call has left |
"""
