"""Telling from their names whether two models are the same, and who made one."""

import re
from functools import lru_cache

_SNAPSHOT = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|\d{4}|00\d)$")
_PACKAGING = re.compile(r"\.gguf$|:(latest|free)$")
_ALIASES = ("auto", "best", "default", "flash", "flash-lite", "haiku", "opus", "opusplan", "pro", "sonnet")

_WORD = "(?<![a-z])(%s)(?![a-z])"
_FAMILIES = {
    "anthropic": "claude",
    "cohere": "command",
    "deepseek": "deepseek",
    "google": "gemini|gemma|codegemma",
    "huggingface": "smollm",
    "meta-llama": "llama|codellama",
    "microsoft": "phi",
    "mistralai": "mistral|mixtral|codestral|devstral|magistral|ministral",
    "moonshotai": "kimi",
    "openai": r"gpt|chatgpt|^o\d",
    "qwen": "qwen|qwq",
    "x-ai": "grok",
    "z-ai": "glm",
}


def same_model(one: str, other: str) -> bool:
    """`anthropic/claude-4.6-sonnet-20260217` is `claude-sonnet-4-6`. Two different snapshots differ."""
    if one == other:
        return True
    (name, snapshot) = _identify(one)
    (other_name, other_snapshot) = _identify(other)
    return name == other_name and (snapshot == other_snapshot or not snapshot or not other_snapshot)


def is_alias(model: str) -> bool:
    return model.partition("[")[0] in _ALIASES


def vendors_of(model: str, declared: str | None) -> frozenset[str]:
    """The maker of the family that the name shows, and the declared vendor or else the name's `vendor/`."""
    *folders, name = model.lower().split("/")
    families = {vendor for vendor, family in _FAMILIES.items() if re.search(_WORD % family, name)}
    return frozenset(families).union([declared.lower()] if declared else folders[-1:])


@lru_cache(maxsize=1000)
def _identify(model: str) -> tuple[object, str]:
    name = _PACKAGING.sub("", model.lower().rpartition("/")[2])
    snapshot = found[1].replace("-", "") if (found := _SNAPSHOT.search(name)) else ""
    parts = re.findall(r"[^\W_]+", _SNAPSHOT.sub("", name))
    # Providers shuffle the words of a name, but not its version numbers.
    return (sorted(p for p in parts if not p.isdigit()), [p for p in parts if p.isdigit()]), snapshot
