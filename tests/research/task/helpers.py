"""Helpers for the tests of task folders."""


def write_texts(folder, texts):
    """Write each text to its path under `folder`, creating folders as needed."""
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
