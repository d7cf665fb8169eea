"""Where a candidate's output is kept, in a task with `answer = "output"`.

The files that its build wrote are part of its program and of its commit, under a name that no role can edit.
So whatever hashes, stores or sends a program does the same for its output. Users and roles find those files
in `output/`.
"""

from harness.files import File, Files

STORED_OUTPUT = ".harness-output"
OUTPUT_FOLDER = "output"


def is_stored_output(path: str) -> bool:
    return path.startswith(f"{STORED_OUTPUT}/")


def is_in_output_folder(path: str) -> bool:
    return path.startswith(f"{OUTPUT_FOLDER}/")


def code_of(program: Files) -> Files:
    """A program without its output."""
    if not any(map(is_stored_output, program)):
        return program
    return {path: file for path, file in program.items() if not is_stored_output(path)}


def output_of(program: Files) -> dict[str, File]:
    """A program's output, by the names that its build gave. Empty if it has none."""
    return {path.partition("/")[2]: file for path, file in program.items() if is_stored_output(path)}


def with_output(program: Files, output: Files) -> dict[str, File]:
    """A program with `output` in place of any that it has."""
    return {**code_of(program), **{f"{STORED_OUTPUT}/{name}": file for name, file in output.items()}}


def output_folder_of(files: Files) -> dict[str, File]:
    """What a task's files have in `output/`, by the names within it."""
    return {path.partition("/")[2]: file for path, file in files.items() if is_in_output_folder(path)}


def with_output_folder(files: Files) -> Files:
    """Move the stored output into `output/`, in place of what is there. With none, nothing changes."""
    output = output_of(files)
    if not output:
        return files
    others = {path: file for path, file in code_of(files).items() if not is_in_output_folder(path)}
    return others | {f"{OUTPUT_FOLDER}/{name}": file for name, file in output.items()}
