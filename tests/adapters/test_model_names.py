"""Telling from their names whether two models are the same."""

import pytest

from harness.adapters.model_names import same_model


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("anthropic/claude-sonnet-4.6", "anthropic/claude-4.6-sonnet-20260217", True),
        ("anthropic/claude-opus-4.8", "claude-opus-4-8", True),
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("Qwen3-1.7B-Q4_K_M", "/models/Qwen3-1.7B-Q4_K_M.gguf", True),
        ("llama3.2", "llama3.2:latest", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("claude-opus-4.5", "claude-opus-5.4", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("qwen3:8b", "qwen3:0.6b", False),
    ],
)
def test_names_for_the_same_model_are_recognised(one, other, same):
    assert same_model(one, other) is same
