"""Cases that are kept from one attack to the next, generators of cases, and evidence that is not found."""

import threading

import pytest

from tests.support.formats import Tool, prompt_of, tool_results
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER, Provider, Raw, Says, envelope, finish
from tests.support.terminal import Terminal, costing, wait_until

pytestmark = pytest.mark.slow

COUNTING = "for n in range(3200, 3260): print(n)"
MISQUOTE = {"kind": "file", "ref": "program.py", "text": "never written"}
MISNAMED = {"kind": "measurement", "ref": "score, size", "text": "Both fell."}


def wrong_for(number, cost):
    return costing(cost, f"n + n if n != {number} else 0")


def run(terminal, **limits):
    return terminal.run("--no-sandbox", **limits)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A sound gain, a second run with two faults on inputs that it passed, and one that a generator finds."""
    with Provider() as provider:
        terminal = Terminal(tmp_path_factory.mktemp("attacks"), provider)
        sound = costing(90) | {"evidence": [MISQUOTE, MISNAMED]}
        provider.script(ENGINEER, sound, wrong_for(777, 80), wrong_for(3210, 70), wrong_for(5432, 60))
        provider.script(
            FALSIFIER,
            envelope("survive", cases=[*map(str, range(10, 29)), "777"], generator=COUNTING),
            envelope("survive", generator="for n in range(5400, 5440): print(n)"),
        )
        run(terminal)
        run(terminal, generations=3)
        terminal.provider = provider
    ids = terminal.query("SELECT id FROM candidates WHERE lane")
    terminal.ids = [candidate_id for (candidate_id,) in ids]
    return terminal


def test_a_fault_on_an_input_that_was_offered_earlier_is_caught_before_any_judge(story):
    assert story.fates == ["promoted", "killed", "killed", "killed"]
    assert story.query("SELECT text FROM counterexamples ORDER BY id") == [("777",), ("3210",), ("5432",)]
    assert len(story.provider.sent_to(FALSIFIER)) == 2
    assert len(story.provider.sent_to(REVIEWER)) == 1


def test_kept_cases_join_no_measurement_that_counts(story):
    assert "checked [1, 2, 3, 4, 5]" in prompt_of(story.provider.sent_to(ENGINEER)[1])


def test_a_later_falsifier_is_told_what_is_covered(story):
    first, later = map(prompt_of, story.provider.sent_to(FALSIFIER))
    assert "`generator`" in first
    assert "run already" not in first
    for covered in ("80 passed", '["777", "3210"]', '["10", "11"', COUNTING):
        assert covered in later


def test_the_reviewer_is_told_what_came_of_the_generator(story):
    (prompt,) = map(prompt_of, story.provider.sent_to(REVIEWER))
    assert "from its generator, 60 passed" in prompt
    assert "# Your cases" not in prompt


def test_show_has_the_cases_with_their_outcomes(story):
    kept, generated = story.harness("show", story.ids[3], "--json").json["cases"]
    assert (kept["source"], kept["count"], kept["passed_count"]) == ("kept", 80, 80)
    assert generated["listed"][0] == {"text": "5432", "outcome": "counterexample"}
    assert "range(5400, 5440)" in generated["generator"]
    page = " ".join(story.harness("show", story.ids[1]).out.split())
    assert "kept counterexample 777" in page


def test_evidence_that_is_not_found_costs_no_request_and_is_marked_everywhere(story):
    assert len(story.provider.sent_to(ENGINEER)) == 4
    for judge in (FALSIFIER, REVIEWER):
        prompt = prompt_of(story.provider.sent_to(judge)[0])
        assert "evidence[0]: the text is not in program.py" in prompt
        assert "evidence[1]: the brief has no measurement named 'score, size'" in prompt
    run_id = story.ids[0].rpartition("-")[0]
    [promotion] = story.harness("report", run_id, "--json").json["promotions"]
    evidence = promotion["envelopes"][0]["evidence"]
    assert [(item["checked"], "not_found" in item) for item in evidence] == [(False, True)] * 2
    assert story.harness("report", run_id, "--format", "md").out.count("not found") == 2


def test_a_kill_that_misquotes_goes_to_the_reviewer_and_a_broken_generator_costs_nothing(terminal, provider):
    provider.script(ENGINEER, costing(90), costing(80))
    provider.script(
        FALSIFIER,
        envelope("kill", evidence=[MISNAMED]),
        envelope("kill", evidence=[MISQUOTE], generator="print(undefined)"),
    )
    provider.script(REVIEWER, envelope("approve", evidence=[MISQUOTE]))
    run(terminal, generations=2)
    assert terminal.fates == ["killed", "promoted"]
    assert len(provider.requests) == 5
    prompt = prompt_of(provider.requests[-1])
    assert "evidence[0]: the text is not in program.py" in prompt
    assert "The generator went wrong" in prompt
    assert "NameError" in prompt


def test_kept_cases_outlast_a_changed_scorer_only_if_the_leader_passes_them(terminal, provider):
    provider.script(ENGINEER, costing(90), wrong_for(7, 80), costing(70))
    provider.script(FALSIFIER, envelope("survive", cases=["7"], generator=COUNTING), envelope("survive"))
    run(terminal)
    terminal.change("inputs.py", "json.dump(", "assert all(case < 1000 for case in cases)\njson.dump(")
    result = run(terminal, generations=2)
    assert terminal.fates == ["promoted", "killed", "promoted"]
    assert "60 kept cases" in result.err
    assert terminal.query("SELECT text FROM kept_cases") == [("7",)]


def test_kept_cases_that_only_a_rejected_candidate_passed_kill_nothing_and_are_dropped(terminal, provider):
    small_only = "n + n if n < 1000 else 0"
    terminal.change("program.py", "n + n", small_only)
    provider.script(ENGINEER, costing(90), costing(80, small_only))
    provider.script(FALSIFIER, envelope("survive", cases=["7"], generator=COUNTING), envelope("survive"))
    provider.script(REVIEWER, envelope("reject"), envelope("approve"))
    assert "the leader fails 60 kept cases" in run(terminal, generations=2).err
    assert terminal.fates == ["rejected", "promoted"]
    assert terminal.query("SELECT text FROM kept_cases") == [("7",)]
    assert "1 passed, 4 failed by its parent too, 56 left unsettled" in prompt_of(provider.requests[-1])


def test_a_resume_replays_the_cases_and_asks_nobody_again(terminal, provider):
    counter = terminal.home / "generated"
    generator = f"import random\nopen({str(counter)!r}, 'a').write('.')\nprint(random.randrange(10**9))"
    provider.script(ENGINEER, costing(90))
    provider.script(FALSIFIER, envelope("survive", generator=generator))
    provider.script(REVIEWER, Raw(401), envelope("approve"))
    assert run(terminal).code == 4
    assert terminal.resume().json["best_score"] == 90
    assert counter.read_text() == "."
    assert len(provider.sent_to(FALSIFIER)) == 1
    before, after = map(prompt_of, provider.sent_to(REVIEWER))
    assert after == before


def test_a_case_kept_while_a_candidate_is_with_its_judges_is_run_before_it_leads(terminal, provider):
    is_attacked = threading.Event()

    def falsifier(request):
        if "n != 7" in prompt_of(request):
            is_attacked.set()
            wait_until(lambda: terminal.query("SELECT 1 FROM kept_cases"))
            return envelope("survive")
        is_attacked.wait(60)
        return envelope("survive", cases=["7"])

    provider.script(ENGINEER, wrong_for(7, 80), costing(90))
    provider.script(FALSIFIER, falsifier)
    assert run(terminal, width=2).json["best_score"] == 90
    assert sorted(terminal.fates) == ["killed", "promoted"]


def test_evaluate_takes_a_generator(terminal, provider):
    provider.script(ENGINEER, wrong_for(3240, 80))
    provider.script_turns(FALSIFIER, Tool("evaluate", {"generator": COUNTING}), finish("kill"))
    run(terminal)
    (told,) = tool_results(provider.sent_to(FALSIFIER)[-1])
    assert 'an earlier version passes: ["3240"]' in told
    assert "It passes 40 cases" in told


@pytest.mark.parametrize("is_cut", [True, False])
def test_the_report_blames_the_output_limit_only_for_a_reply_that_was_cut(terminal, provider, is_cut):
    bad = Says(envelope("abstain", mood="glum"), finish="length" if is_cut else "stop")
    provider.script(ENGINEER, bad, envelope("abstain"))
    run(terminal)
    hint = " ".join(terminal.harness("report").out.split()).partition("lost to malformed replies:")[2][:160]
    assert ("max_output_tokens" in hint, "mood" in hint) == (is_cut, not is_cut)
