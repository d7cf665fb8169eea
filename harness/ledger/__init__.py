"""The durable record: a SQLite database and a git repository in one folder."""
