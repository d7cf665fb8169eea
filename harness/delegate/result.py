"""What `harness delegate --json` prints. The keys are a public interface."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    success: bool = False
    executor: str | None = None
    model: str | None = None
    task: str | None = None
    duration_seconds: float = 0
    text: str = ""
    escalated_from: str | None = None
    fallback_used: bool = False
    error: str | None = None
    usage: dict[str, int] | None = None
    cost_usd: str | None = "0"
