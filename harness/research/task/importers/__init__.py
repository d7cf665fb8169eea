"""Tasks that were made for other tools."""
