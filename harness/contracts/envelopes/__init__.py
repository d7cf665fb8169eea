"""Envelopes: the JSON objects that roles answer with."""
