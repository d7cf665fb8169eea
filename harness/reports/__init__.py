"""What the ledger holds, arranged for reading."""
