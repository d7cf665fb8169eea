"""Working on the user's files: reading them safely, running commands in a copy, and bringing changes back.

| Stage | Modules |
|---|---|
| Find the files, and what git ignores | `listing`, `size_limit`, `git` |
| Read them, leaving secrets out | `snapshot`, `secret_filter`, `secret_files`, `secret_search` |
| Match the paths that a user writes | `patterns` |
| Decide what a command may use of this machine | `host`, `toolchain`, `tools`, `python_imports`, `shell` |
| Run a command in a throwaway copy | `copy`, `redaction` |
| Run many in trees that are written once | `tree`, `tree_pool`, `build_products`, `bytecode` |
| Read what a test command says | `runner_output`, `check_result` |
| Read an agent's changes, and apply them | `changes`, `write_back` |
| Make commits and patches | `commits` |
| Let an agent work in the user's own folder | `user_folder`, `git_guard`, `folder_state` |
| Read the user's keys | `env_file` |
"""
