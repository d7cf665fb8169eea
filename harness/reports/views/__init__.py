"""Typed facts that are read from the ledger. A view holds no wording, and knows no format."""
