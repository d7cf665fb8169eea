"""Running a command in a sandbox, within limits, so that nothing it starts outlives it.

| Module | Job |
|---|---|
| `execution` | What to run, what it may touch, and how it ended |
| `sandbox` | Choosing a sandbox that works on this machine |
| `bubblewrap`, `landlock`, `seatbelt` | The three sandboxes. Each ends by calling `run_child` |
| `child`, `monitor` | Running a command, and watching its limits |
| `process_supervisor` | The script that is each command's parent, and kills whatever is left |
| `attached` | Running a program of the user's on our terminal, under that script |
| `readable_paths`, `scratch` | What a command may read, and the temporary folders that it writes |
| `confinement/` | The part of the Landlock sandbox that runs inside that script |
"""
