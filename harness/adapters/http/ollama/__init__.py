"""The adapter for local servers, which may be Ollama."""
