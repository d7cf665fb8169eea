"""The ledger: the durable record of every run, as a SQLite database and a git repository in one folder.

`store.Ledger` opens it for writing, and `reader.reading` opens it for reports. Most other modules hold
the queries for one subject, as functions whose first argument is a connection. A run passes such a
function to `Database.transact`. Amounts of money are integer nano-dollars, and times are Unix seconds.
"""
