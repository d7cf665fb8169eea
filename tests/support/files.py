"""Made-up secret files, and writing a set of files into a folder."""

# Fill in the kind of key with `format`. It is put together so that this file does not itself count as one.
PRIVATE_KEY = "-----BEGIN {0}PRIVATE KEY-----\nb3BlbnNzaC1rZXk\n-----END {0}PRIVATE KEY-----\n"

# Each holds "MARK-secret". The last is secret by its content, and the others by their names.
SECRETS = {
    ".netrc": "MARK-secret",
    ".npmrc": "MARK-secret",
    "id_rsa": "MARK-secret",
    "credentials.json": "MARK-secret",
    "deploy/prod.env": "MARK-secret",
    "notes.md": PRIVATE_KEY.format("") + "MARK-secret",
}


def write(folder, files):
    """Write each text to its relative path under `folder`, making folders as needed."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
