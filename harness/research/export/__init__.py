"""Taking what a run found out of the ledger.

| Module | Job |
|---|---|
| `destination` | Choosing among the ways below |
| `choice` | Which candidate is meant, what it changed, and the promotions that led to it |
| `folder` | Writing its files into a new folder |
| `branch`, `message` | Making a branch in the user's repository, and what each commit says |
| `single_file` | Writing its changes as a patch, or what it printed as a log |
"""
