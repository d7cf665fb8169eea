"""The research briefs: their subjects, how they show a change, and what the rehearsal can find in them."""

import pytest

from harness.contracts.envelopes.base import Evidence
from harness.contracts.envelopes.research import Attack, Proposal, Review
from harness.files import File
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.case_reports import CaseReport
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.preflight import Preflight
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts import labels
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.judge_briefs import JudgeBriefs
from harness.research.prompts.material import TaskMaterial
from harness.research.prompts.outcomes import Outcome, describe_attempt
from harness.research.prompts.proposer_briefs import Fault, ProposerBriefs
from harness.research.prompts.search_state import SearchState
from harness.research.rehearsal.brief_reader import BriefReader
from harness.research.task.loading import load_task
from harness.text import digest
from tests.support.terminal import write_task

TEMPLATE_SYNTAX = "{{ 1 + 1 }} {% endif %} {# note #}"
TASK = """\
goal = "Lower the cost."
direction = "minimize"
editable = ["program.py"]
cases = 'An integer, such as "99".'
build.command = ["python", "program.py"]
score.command = ["python", "score.py"]
costly.rent = { command = ["python", "rent it.py"], price_usd = 2.5 }
"""
FILES = {"program.py": "COST = 9\n", "score.py": "print(1)\n", "inputs.py": "", "holdout/answer": "7"}
EVIDENCE = [Evidence(kind="argument", ref="", text="So.")]

# A call is journalled under its brief's subject, so another one would make a resumed run pay again.
RELEASED_SUBJECTS = {
    "engineer": "e47125968b3b",
    "combinator": "e47125968b3b",
    "repair": "e47125968b3b",
    "adviser": "e47125968b3b",
    "falsifier": "aea8e3e54d4b",
    "reviewer": "ec9f5a4e346e",
    "operator": "2bfb7355b3ea",
}


@pytest.fixture
def task(tmp_path):
    folder = write_task(tmp_path / "task", **{"task.toml": TASK}, **FILES)
    return load_task(folder, tmp_path / "ledger")


def scored(name, cost):
    record = Candidate(id=name, run_id="run", lineage="lineage", idea=f"Idea {name}.", score=cost)
    measurement = Measurement(
        outcome="valid", seed=1, score=cost, metrics={"size": "7"}, feedback="Fine.", mean_of=["size"]
    )
    return ScoredCandidate(record, {"program.py": File(f"COST = {cost}\n".encode())}, measurement)


def briefs_by_role(task):
    """One brief of each kind, with every optional section that this task can have."""
    material = TaskMaterial(task, None)
    briefs = ProposerBriefs(material)
    judges = JudgeBriefs(material)
    baseline = scored("baseline", 9)
    parent = scored("parent", 8)
    leader = scored("leader", 7)
    challenger = scored("challenger", 6)
    killed = Candidate(id="x", run_id="run", lineage="lineage", idea="Guess.", status=CandidateStatus.KILLED)
    assignment = Assignment(
        parent_id="parent", leader_id="leader", baseline_id="baseline", cases=["0"], slant="Be bold."
    )
    state = SearchState(
        attempts=[describe_attempt(task, Outcome(record=killed))],
        notes=[TEMPLATE_SYNTAX],
        advice={"scout": "Read."},
        lessons="Measure.",
    )
    proposal = Proposal(decision="abstain", why="So.", evidence=EVIDENCE)
    attack = Attack(decision="survive", why="So.", evidence=EVIDENCE)
    review = Review(decision="approve", why="So.", evidence=EVIDENCE)
    engineer = briefs.for_proposer(assignment, parent, leader, baseline, state)
    falsifier = judges.for_falsifier(challenger, leader, baseline, proposal, 6.0)
    report = CaseReport(source="written", count=2, passed_count=1, passed=["1"], unusable=["2"])
    reviewer = judges.for_reviewer(falsifier, attack, [report])
    return {
        "engineer": engineer,
        "combinator": briefs.with_partner(engineer, leader, baseline, parent),
        "repair": briefs.for_repair(engineer, proposal, Fault(reason="It broke.")),
        "adviser": briefs.for_adviser(engineer, 3),
        "web adviser": briefs.for_web_adviser(leader, 3),
        "falsifier": falsifier,
        "reviewer": reviewer,
        "operator": judges.for_operator(reviewer, review, 10**9),
    }


@pytest.mark.parametrize("role", RELEASED_SUBJECTS)
def test_a_brief_keeps_its_released_subject(task, role):
    assert digest(briefs_by_role(task)[role].subject)[:12] == RELEASED_SUBJECTS[role]


def test_judges_get_a_rewritten_files_old_version_and_the_diff_of_any_other(task):
    def version(name, **files):
        candidate = scored(name, 1)
        candidate.program = {f"{path}.py": File(text.encode()) for path, text in files.items()}
        return candidate

    old, new = ("".join(f"{name}{number} = {number}\n" for number in range(100)) for name in ("old", "new"))
    leader = version("leader", rewritten=old, edited=old, emptied=old)
    entry = version("entry", rewritten=new, edited=old.replace("old7 ", "new7 "), emptied="", added=new)
    body = JudgeBriefs(TaskMaterial(task, None)).for_falsifier(entry, leader, leader, None, 1).body
    reader = BriefReader(body)
    assert reader.rewritten_files() == {"rewritten.py": old.strip()}
    assert reader.editable_files()["rewritten.py"] == reader.editable_files()["added.py"] == new.strip()
    assert "All of added.py is new" in body
    changed = [line for line in reader.blocks[labels.DIFF].split("\n") if line.startswith(("-o", "+n"))]
    assert changed == ["-old7 = 7", "+new7 = 7", *(f"-{line}" for line in old.splitlines())]

    # A program that is too large for the brief has no new version there to compare with.
    entry.program["added.py"] = File(b"# filler\n" * 10_000)
    body = JudgeBriefs(TaskMaterial(task, None)).for_falsifier(entry, leader, leader, None, 1).body
    assert BriefReader(body).rewritten_files() == {}
    assert "+new99 = 99" in body


def test_a_users_text_is_never_read_as_a_template(task):
    assert f"- {TEMPLATE_SYNTAX}\n" in briefs_by_role(task)["engineer"].body


def test_a_large_programs_text_is_only_in_the_bundle_and_what_matters_comes_first(tmp_path):
    settings = 'goal = "Speed up `slugify`."\n[bench]\ncommand = "python perf.py"\n'
    files = {f"lib/part{number}/__init__.py": "" for number in range(40)}
    files |= {f"lib/filler{number}.py": "# filler\n" * 1000 for number in range(40)}
    files |= {"lib/text.py": "def slugify(): ...\n" * 900, "lib/warm.py": "# warm\n" * 3000, "perf.py": "1\n"}
    task = load_task(write_task(tmp_path / "task", **{"task.toml": settings}, **files), tmp_path / "ledger")
    baseline = ScoredCandidate(scored("baseline", 9).record, task.program, scored("baseline", 9).measurement)
    assignment = Assignment(parent_id="", leader_id="", baseline_id="")
    briefs = ProposerBriefs(TaskMaterial(task, None, Preflight(profile="90% lib/warm.py:7 spin")))
    brief = briefs.for_proposer(assignment, baseline, baseline, baseline, SearchState())

    assert BriefReader(brief.cached_prefix).named_files()[:2] == ["lib/text.py", "lib/warm.py"]
    assert BriefReader(brief.cached_prefix).editable_files() == {}
    assert "90% lib/warm.py:7 spin" in brief.cached_prefix
    bundled = list(BriefReader(brief.bundle).editable_files())
    assert bundled[:2] == ["lib/text.py", "lib/warm.py"]
    assert not [path for path in bundled if path.endswith("__init__.py")]


def test_the_rehearsal_finds_each_part_of_a_brief(task):
    reader = BriefReader(briefs_by_role(task)["adviser"].as_message().text)
    assert reader.editable_files() == {"program.py": "COST = 8"}
    assert reader.read_only_files()["score.py"] == "print(1)"
    assert reader.measurements() == {"size": "7", "score": "8", "baseline.score": "9"}
    assert reader.failed_attempts() == [("Guess.", "killed.")]
    assert reader.case_format().strip() == 'An integer, such as "99".'
    assert reader.lane_count() == 3
