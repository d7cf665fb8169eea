"""The adapter for OpenRouter, which serves each model from several endpoints, each at its own price."""
