"""The adapters for servers that speak a vendor's API at another address, and so may be Ollama."""
