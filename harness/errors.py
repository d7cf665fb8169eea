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
│   ├── PassedOverError    go on without this optional role
│   └── NoValidAnswerError drop the candidate
│       ├── RequestRefusedError
│       └── UnfinishedError    ... unless its work so far can be used
└── LinkError              seen only by dispatch
    ├── TransientError         try this link again, and wait for it if it is the last
    │   ├── DeadlineError
    │   └── EmptyReplyError
    ├── MalformedError         ask again, with the error
    ├── UpstreamError          try this link again, without that upstream
    ├── ContentRefusedError    try the next link, and hold nothing against this one
    ├── UnavailableError       try the next link
    │   ├── AccountError           ... and rest the whole provider
    │   │   ├── OutOfCreditError       ... and wait for it if it is the last
    │   │   └── NotSetUpError          ... for good: it has no key or no program
    │   ├── PlanLimitError         ... and wait for it if it is the last
    │   └── PromptTooLongError     ... and hold nothing against this one
    └── BadRequestError        stop the chain
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class HarnessError(Exception):
    """The base of every error that harness raises on purpose."""

    exit_code = 1


class ConfigError(HarnessError):
    """The user's input or settings are wrong. Nothing was spent on them."""

    exit_code = 2

    def __init__(self, problem: str, fix: str | None = None) -> None:
        """Most messages end with their own advice. Pass `fix` where `harness doctor` shows the two apart."""
        super().__init__(problem)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}; {self.fix}" if self.fix else self.problem


class TaskBusyError(HarnessError):
    """Another run or schedule is working on the same task."""

    exit_code = 75


class BudgetExhaustedError(HarnessError):
    """A request cannot fit under a cap."""

    exit_code = 3

    def __init__(self, message: str, cap_kind: str = "call") -> None:
        super().__init__(message)
        self.cap_kind = cap_kind


class AwaitingApprovalError(HarnessError):
    """The run can do nothing more until the user approves or denies a costly step."""

    exit_code = 5


class InterruptError(HarnessError):
    """The user asked the run to stop."""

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
    UPSTREAM = "upstream"
    REFUSED = "refused"
    PASSED_OVER = "passed_over"
    """The run went on without this optional role."""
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
    lines = dict.fromkeys(f"{failure.link}: {failure.detail}" for failure in failures)
    return "\n  ".join([message, *lines])


class FailClosedError(HarnessError):
    """The work cannot go on safely, so it stops and does not settle for less."""

    exit_code = 4

    def __init__(self, message: str, failures: Sequence[Failure] = ()) -> None:
        super().__init__(_listing(message, failures))
        self.failures = tuple(failures)


class LedgerError(FailClosedError):
    """The ledger cannot be read or written."""


class UnfitWorkerError(FailClosedError):
    """A cluster worker cannot evaluate even the user's own program."""


class OverbilledError(FailClosedError):
    """A provider billed more for a request than was reserved for it."""


class CostlyStepError(FailClosedError):
    """A costly step was paid for and gave no result."""


class NoValidAnswerError(FailClosedError):
    """Links replied, but none with a valid envelope."""


class RequestRefusedError(NoValidAnswerError):
    """The request was refused for its form or its content. Another request may do better."""


class UnfinishedError(NoValidAnswerError):
    """A call with tools ran out of turns or dollars before it gave an answer."""


class PassedOverError(FailClosedError):
    """An optional role gave no answer. That is on the record, and the work goes on without it."""


class LinkError(HarnessError):
    """One attempt on one link failed."""

    kind: FailureKind
    loss = "error"
    """The cause under which the report lists what the attempt cost."""
    may_pass = False
    """Whether the fault may end by itself, which makes the link worth waiting for."""
    http_status: int | None = None
    """The status of the response, if that is what gave the error."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds that the provider asked us to wait."""


class TransientError(LinkError):
    """A fault that may pass, such as a rate limit or a broken connection."""

    kind = FailureKind.TRANSIENT
    may_pass = True


class DeadlineError(TransientError):
    """The attempt ran out of time, or its reply fell silent for too long."""

    loss = "timeout"


class EmptyReplyError(TransientError):
    """The reply came whole, with nothing in it."""


class MalformedError(LinkError):
    """The model replied, but not with a valid envelope."""

    kind = FailureKind.MALFORMED
    loss = "malformed"


class UpstreamError(LinkError):
    """One of the hosts behind OpenRouter refused the request. Another host of that model may take it."""

    kind = FailureKind.UPSTREAM

    def __init__(self, message: str, upstream: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        self.upstream = upstream
        """The host, as OpenRouter's error names it."""


class ContentRefusedError(LinkError):
    """The model, or a filter in front of it, refused the content. It would probably refuse it again."""

    kind = FailureKind.REFUSED
    loss = "refused"


class UnavailableError(LinkError):
    """This link cannot serve the request, and trying it again would not help."""

    kind = FailureKind.UNAVAILABLE


class AccountError(UnavailableError):
    """The provider refuses the user's account: the key is bad, or the credit is spent."""

    kind = FailureKind.ACCOUNT


class OutOfCreditError(AccountError):
    """The account's credit or quota is spent. A top-up or the next period brings it back."""

    may_pass = True


class NotSetUpError(AccountError):
    """The provider has no key, or its program is not installed."""

    kind = FailureKind.NOT_SET_UP


class PlanLimitError(UnavailableError):
    """A subscription has reached its limit for this model. Its other models may still answer."""

    may_pass = True


class PromptTooLongError(UnavailableError):
    """The prompt does not fit the model's context."""

    kind = FailureKind.TOO_LONG


class BadRequestError(LinkError):
    """The provider says that the request itself is wrong."""

    kind = FailureKind.BAD_REQUEST


def exhausted(message: str, failures: Sequence[Failure]) -> HarnessError:
    """The error for a chain with no link left. It is a `ConfigError` if no link was ever set up."""
    if all(failure.kind == FailureKind.NOT_SET_UP for failure in failures):
        return ConfigError(_listing(message, failures))
    return FailClosedError(message, failures)
