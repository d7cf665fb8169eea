"""Errors, named for what the caller does next.

HarnessError
├── ConfigError            fix the input; nothing was spent
├── TaskBusyError          come back later
├── BudgetExhaustedError   stop the run
├── AwaitingApprovalError  come back with an answer
├── InterruptError         stop the run
├── FailClosedError        stop the run
│   ├── LedgerError
│   ├── UnfitWorkerError
│   ├── OverbilledError    ... and the schedule
│   ├── CostlyStepError    ... and the schedule
│   └── NoValidAnswerError drop the candidate
└── LinkError              seen only by dispatch
    ├── TransientError         try this link again
    │   └── DeadlineError
    ├── MalformedError         ask again, with the error
    ├── UnavailableError       try the next link
    │   ├── AccountError           ... and rest the whole provider
    │   │   └── NotSetUpError          ... for good: it has no key or no program
    │   └── PromptTooLongError     ... and hold nothing against this one
    └── BadRequestError        stop the chain
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class HarnessError(Exception):
    exit_code = 1


class ConfigError(HarnessError):
    exit_code = 2


class TaskBusyError(HarnessError):
    exit_code = 75


class BudgetExhaustedError(HarnessError):
    exit_code = 3

    def __init__(self, message: str, cap_kind: str = "call") -> None:
        super().__init__(message)
        self.cap_kind = cap_kind


class AwaitingApprovalError(HarnessError):
    exit_code = 5


class InterruptError(HarnessError):
    exit_code = 130


class FailureKind(StrEnum):
    """Why a link gave no answer. The values are stored in the ledger and shown in reports."""

    TRANSIENT = "transient"
    MALFORMED = "malformed"
    UNAVAILABLE = "unavailable"
    ACCOUNT = "account"
    NOT_SET_UP = "not_set_up"
    TOO_LONG = "too_long"
    BAD_REQUEST = "bad_request"
    SAME_VENDOR = "same_vendor"
    """Skipped, since a judge may not share a vendor with the author."""
    RESTING = "resting"
    """Skipped, since its circuit breaker is open."""
    SLOW = "slow"
    """Moved to the end of the chain, since its recent calls passed `slow_seconds`."""
    NO_EFFORT = "no_effort"
    """It answered, but ignored the `effort` setting."""


@dataclass(frozen=True)
class Failure:
    """One attempt that gave no answer. `attempt` is 0 where the link was skipped."""

    link: str
    attempt: int
    kind: FailureKind
    detail: str


def _listing(message: str, failures: Sequence[Failure]) -> str:
    return "\n  ".join([message, *(f"{failure.link}: {failure.detail}" for failure in failures)])


class FailClosedError(HarnessError):
    exit_code = 4

    def __init__(self, message: str, failures: Sequence[Failure] = ()) -> None:
        super().__init__(_listing(message, failures))
        self.failures = tuple(failures)


class LedgerError(FailClosedError):
    pass


class UnfitWorkerError(FailClosedError):
    pass


class OverbilledError(FailClosedError):
    pass


class CostlyStepError(FailClosedError):
    pass


class NoValidAnswerError(FailClosedError):
    pass


class LinkError(HarnessError):
    kind: FailureKind
    loss = "error"
    """What the report says that its cost was lost to."""


class TransientError(LinkError):
    kind = FailureKind.TRANSIENT

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DeadlineError(TransientError):
    loss = "timeout"


class MalformedError(LinkError):
    kind = FailureKind.MALFORMED
    loss = "malformed"


class UnavailableError(LinkError):
    kind = FailureKind.UNAVAILABLE


class AccountError(UnavailableError):
    kind = FailureKind.ACCOUNT


class NotSetUpError(AccountError):
    kind = FailureKind.NOT_SET_UP


class PromptTooLongError(UnavailableError):
    kind = FailureKind.TOO_LONG


class BadRequestError(LinkError):
    kind = FailureKind.BAD_REQUEST


def exhausted(message: str, failures: Sequence[Failure]) -> HarnessError:
    """For a chain with no link left. If none was ever set up, the fault is in the configuration."""
    if all(failure.kind == NotSetUpError.kind for failure in failures):
        return ConfigError(_listing(message, failures))
    return FailClosedError(message, failures)
