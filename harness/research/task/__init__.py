"""Tasks: the program to improve, and how it is scored.

A task is a folder. `load_task` reads one into a `Task`, whose settings come from the folder's task.toml or,
for a task that was written for another tool, from one of the `importers`.

| Job | Modules |
|---|---|
| The task and its settings | `definition`, `file`, `flags`, `summary` |
| Reading its folder | `loading`, `folder`, `repository`, `checkout`, `run_copy` |
| Refusing one that cannot be run | `program_check`, `output_rules`, `commands` |
| What a candidate may edit | `edit_rules`, `edit_guard`, `file_kinds`, `evolve_blocks` |
| What its steps get from this machine | `toolchain`, `interpreter`, `chosen_python`, `gpu` |
"""
