"""All that the ledger holds on one candidate."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.ledger import calls, candidates
from harness.ledger.candidate_repo import CandidateRepo
from harness.ledger.candidates import Candidate
from harness.ledger.reader import LedgerReader
from harness.text import clip, format_score

_DIFF_CHARACTERS = 50_000


@dataclass(frozen=True)
class Verdict:
    role: str
    link: str
    decision: str
    why: str
    evidence: list[dict[str, Any]]


@dataclass(frozen=True)
class CandidateDetail:
    candidate: Candidate
    diff: str
    measurements: list[dict[str, Any]]
    verdicts: list[Verdict]


def dossier_of(reader: LedgerReader, candidate: Candidate) -> CandidateDetail:
    measurements = []
    verdicts = {}
    for name, text, _ in calls.results_under(reader.db, candidate.run_id, candidate.step):
        if "envelope" in (result := json.loads(text)):
            said = result["envelope"]
            link = "{provider}:{model}".format(**result["link"])
            evidence = [_as_checked(item, result.get("measured")) for item in said["evidence"]]
            if result["role"] == candidate.role and candidate.score is not None:  # its brief had the parent's
                after = {"after": format_score(candidate.score)}
                evidence = [
                    item | after if item.get("measured") and item["ref"] == "score" else item
                    for item in evidence
                ]
            verdicts[result["role"]] = Verdict(result["role"], link, said["decision"], said["why"], evidence)
        elif "outcome" in result:
            shown = ("outcome", "seed", "score", "metrics", "worker")
            measurements.append({"step": name} | {key: result.get(key) for key in shown})
    leader = candidates.find(reader.db, candidate.leader_id or "")
    commits = (leader.commit_id if leader else None, candidate.commit_id)
    diff = _diff(reader.repository.folder, *commits) if all(commits) else ""
    return CandidateDetail(candidate, diff, measurements, list(verdicts.values()))


def _as_checked(item: dict[str, Any], measured: dict[str, str] | None) -> dict[str, Any]:
    """Only a quotation is checked. What a role says of a measurement stands beside the true figure."""
    if item["kind"] != "measurement":
        return item | {"checked": item["kind"] == "file"}
    if measured is None:  # format 1 kept no figure, and its JSON says, as it did, that the name was checked
        return item | {"checked": True, "measured": None}
    return item | {"checked": False, "measured": measured[item["ref"]]}


@lru_cache(maxsize=500)
def _diff(repository: Path, before: str, after: str) -> str:
    return clip(CandidateRepo(repository).diff(before, after), _DIFF_CHARACTERS)
