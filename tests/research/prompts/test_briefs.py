"""The research briefs: their exact text, and what the rehearsal can find in them."""

import pytest

from harness.contracts.envelopes.base import Evidence
from harness.contracts.envelopes.research import Attack, Proposal, Review
from harness.files import File
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.evaluation.counterexamples import CaseResults
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.preflight import Preflight
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.judge_briefs import JudgeBriefs
from harness.research.prompts.material import TaskMaterial
from harness.research.prompts.proposer_briefs import ProposerBriefs, describe_attempts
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

# Briefs are hashed into the journal's keys, so other text can make a resumed run pay again.
RELEASED_DIGESTS = {
    "engineer": "85f9314c5f95",
    "combinator": "935f9486bac1",
    "repair": "d4f382ff88fb",
    "adviser": "76d6d6922228",
    "web adviser": "6958d72bc7b0",
    "falsifier": "83dedd9d8e69",
    "reviewer": "10d803f67599",
    "operator": "47d6f18f4860",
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
        parent_id="parent",
        leader_id="leader",
        baseline_id="baseline",
        attempts=describe_attempts(task, [killed]),
        cases=["0"],
        notes=[TEMPLATE_SYNTAX],
        advice={"scout": "Read."},
        lessons=["Measure."],
        slant="Be bold.",
    )
    proposal = Proposal(decision="abstain", why="So.", evidence=EVIDENCE)
    attack = Attack(decision="survive", why="So.", evidence=EVIDENCE)
    review = Review(decision="approve", why="So.", evidence=EVIDENCE)
    engineer = briefs.for_proposer(assignment, parent, leader, baseline)
    falsifier = judges.for_falsifier(challenger, leader, baseline, proposal, 6.0)
    reviewer = judges.for_reviewer(falsifier, attack, CaseResults(passed=["1"], unusable=["2"]))
    return {
        "engineer": engineer,
        "combinator": briefs.with_partner(engineer, leader, baseline, parent),
        "repair": briefs.for_repair(engineer, proposal, "It broke."),
        "adviser": briefs.for_adviser(engineer, [leader.record], 3),
        "web adviser": briefs.for_search(leader, 3),
        "falsifier": falsifier,
        "reviewer": reviewer,
        "operator": judges.for_operator(reviewer, review, 10**9),
    }


def short_digest(brief):
    return digest(repr([brief.cached_prefix, brief.body, brief.subject]))[:12]


@pytest.mark.parametrize("role", RELEASED_DIGESTS)
def test_a_brief_keeps_its_released_text(task, role):
    assert short_digest(briefs_by_role(task)[role]) == RELEASED_DIGESTS[role]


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
    brief = briefs.for_proposer(assignment, baseline, baseline, baseline)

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
