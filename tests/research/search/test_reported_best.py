"""What reports say about the best candidate."""

import json

import pytest

from tests.research.search.value_task import (
    QUICK,
    exported_value,
    proposes_value,
    report_headline,
    run_unsandboxed,
    write_value_task,
)
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, Raw, envelope

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("resumed", "best"), [(70, 70), (90, 85)])
def test_the_campaigns_best_may_come_from_a_run_that_was_resumed_later(terminal, provider, resumed, best):
    write_value_task(terminal, settings=QUICK)
    provider.script(
        ENGINEER, proposes_value(95), Raw(401), proposes_value(85), proposes_value(resumed), ABSTAIN
    )
    stopped = run_unsandboxed(terminal, generations=2).json["run_id"]
    assert run_unsandboxed(terminal).json["best_score"] == 85
    assert terminal.resume(stopped).json["best_score"] == resumed
    for scope in (["--all"], ["--task", terminal.task]):
        assert f"100 -> {best} " in report_headline(terminal, *scope)
        assert terminal.harness("report", *scope, "--json").json["tasks"][0]["best_score"] == best
    assert exported_value(terminal) == str(best)
    assert run_unsandboxed(terminal).json["baseline_score"] == best


def test_the_headline_says_that_the_falsifier_was_overruled_in_later_runs_too(terminal, provider):
    write_value_task(terminal, settings=f"{QUICK}\ncases = 'Anything.'")
    provider.script(ENGINEER, proposes_value(50), proposes_value(40))
    provider.script(FALSIFIER, envelope("kill", cases=["1"]), envelope("survive"))
    disputed = run_unsandboxed(terminal).json["best_candidate"]
    assert f"the falsifier objected to {disputed}, and was overruled" in report_headline(terminal)
    assert run_unsandboxed(terminal).json["overruled"] == [disputed]
    assert "passed the falsifier" not in report_headline(terminal)


def test_the_true_figure_stands_beside_a_claim_about_a_measurement(terminal, provider):
    write_value_task(terminal, start=1000, settings=QUICK)
    claim = {"kind": "measurement", "ref": "score", "text": "fell to 3"}
    provider.script(ENGINEER, proposes_value(850) | {"evidence": [claim]})
    provider.script(REVIEWER, envelope("approve", evidence=[claim]))
    run_unsandboxed(terminal)
    report = json.loads(terminal.harness("report", "--json").out)
    assert report["promotions"][0]["envelopes"][-1]["evidence"] == [
        claim | {"checked": False, "measured": "850"}
    ]
    markdown = terminal.harness("report", "--format", "md").out.replace("\\", "")
    assert "(unchecked) measurement score = 850: fell to 3" in markdown
    html = terminal.harness("report", "--format", "html").out
    assert "score = 1000 before the change, and 850 after</small>" in html
    assert "score = 850</small> fell to 3" in html
