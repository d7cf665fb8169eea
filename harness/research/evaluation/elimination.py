"""The error that takes a candidate out of the research loop."""

from harness.ledger.candidates import CandidateStatus


class EliminatedError(Exception):
    """Ends one candidate's pass through the loop, and says with what status. The run goes on."""

    def __init__(self, status: CandidateStatus, detail: str) -> None:
        super().__init__(detail)
        self.status = status
