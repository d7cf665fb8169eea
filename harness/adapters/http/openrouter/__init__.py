"""The OpenRouter adapter."""
