"""The gateway: a local proxy that meters another program's requests."""
