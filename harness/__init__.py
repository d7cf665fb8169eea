"""Unattended multi-agent research under a hard spending cap."""
