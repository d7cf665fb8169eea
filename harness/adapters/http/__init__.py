"""Adapters for HTTP APIs.

Start at `metered`, which reserves, sends and settles every request. `direct`, `openrouter`, `ollama` and
`plugin_adapter` price requests for their providers, `formats` writes and reads them, and `client` sends them.
"""
