"""The search: what to try next, and which candidate leads."""
