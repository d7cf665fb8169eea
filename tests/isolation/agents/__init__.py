"""The ways that an agent CLI goes wrong, each played by a fake one. tests/clis has the real ones."""
