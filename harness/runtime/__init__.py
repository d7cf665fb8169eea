"""What every workflow runs inside: a run in the ledger, with its signals, log and notices."""
