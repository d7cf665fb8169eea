"""Tasks with `answer = "output"`: what a build wrote is kept, judged, built on and taken home."""

import pytest

from harness.errors import ConfigError
from harness.ledger.outputs import output_of, with_output
from harness.research.task.loading import load_task
from tests.research.search.output_task import lowering_by, proposes_build, write_output_task
from tests.support.dispatch import table_text
from tests.support.formats import Tool, prompt_of, tool_results
from tests.support.pairing import git
from tests.support.pipelines import as_files, pipeline_for
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER, Raw, envelope, finish

NO_REBUILDS = "rebuild = false"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("task.toml", "[build]", '[inputs]\ncommand = ["true"]\n[build]', r"cannot go with \[inputs\]"),
        ("task.toml", "[build]", '[bench]\ncommand = "true"\n[build]', r"\[bench\]"),
        ("task.toml", 'answer = "output"', "rebuild = false", "applies only with"),
        ("task.toml", '["build.sh"]', '["build.sh", "output/"]', "keeps the folder output/"),
        ("score.sh", "$(cat", "$HARNESS_BUILD_SECONDS$(cat", "is scored with no build"),
    ],
)
def test_a_task_whose_output_cannot_be_its_answer_is_refused(terminal, name, old, new, cause):
    write_output_task(terminal, lowering_by(1))
    terminal.change(name, old, new)
    with pytest.raises(ConfigError, match=cause):
        load_task(terminal.task, terminal.ledger)


async def test_a_build_reads_only_its_parents_output_and_leaves_only_what_can_be_stored(tmp_path):
    steps = {
        "build": {"command": ["sh", "build.sh"]},
        "score": {"command": ["echo", '{"valid": true, "score": 1}']},
    }
    settings = {"answer": "output", "editable": ["build.sh"], **steps}
    faults = {
        "echo 2 > $HARNESS_PARENT/value": "the build step exited",
        "cat ignored.txt": "No such file",
        "true": "with no file",
        "ln -s /etc/passwd $HARNESS_OUT/a": "a link or a special file",
        "truncate -s 10000001 $HARNESS_OUT/a": "more than the limit of 10,000,000 bytes",
        "mkdir $HARNESS_OUT/.git; touch $HARNESS_OUT/.git/config": "begins with no dot",
    }
    ignored = as_files({"ignored.txt": "private"})
    async with pipeline_for(tmp_path, {"build.sh": "false"}, settings, ignored=ignored) as pipeline:
        parent = as_files({"value": "1"})
        for build, fault in faults.items():
            measurement, output = await pipeline.build(
                with_output(as_files({"build.sh": build}), parent), [], 1
            )
            assert (measurement.build_failed, output) == (True, {})
            assert fault in measurement.feedback
        program = with_output(as_files({"build.sh": "cp $HARNESS_PARENT/value $HARNESS_OUT/copy"}), parent)
        assert (await pipeline.build(program, [], 1))[1] == {"copy": output_of(program)["value"]}


@pytest.mark.slow
def test_an_output_is_built_once_and_then_judged_scored_again_and_taken_home(terminal, provider):
    counting = f"echo >> {terminal.home}/builds\n"
    write_output_task(terminal, f"{counting}{lowering_by(1)}touch $HARNESS_OUT/first", NO_REBUILDS)
    git(terminal, "init", "-b", "main")
    git(terminal, "add", ".")
    git(terminal, "commit", "-m", "First")
    random_build = f"{counting}{lowering_by(10)}printf '\\0%s' $HARNESS_SEED > $HARNESS_OUT/luck\n"
    provider.script(ENGINEER, proposes_build(random_build))
    provider.script(FALSIFIER, Raw(401), envelope("survive", cases=[]))

    assert terminal.run("--no-sandbox").json["status"] == "failed_closed"
    first = terminal.resume().json
    assert (first["baseline_score"], first["best_score"]) == (100, 90)
    judged = prompt_of(provider.sent_to(FALSIFIER)[-1])
    assert "no reason to kill or reject" in judged
    assert "output/value>\n90" in judged
    assert ".harness-output" not in judged + prompt_of(provider.sent_to(ENGINEER)[0])

    # Another scorer, and a run that begins from the first one's best.
    terminal.change("score.sh", "echo", ": changed; echo")
    provider.script(ENGINEER, proposes_build(random_build + "#"), proposes_build(random_build))
    second = terminal.run("--no-sandbox", generations=2).json
    assert (second["baseline_score"], second["best_score"]) == (90, 70)
    assert (terminal.home / "builds").read_text().count("\n") == 4
    assert ".harness-output" not in terminal.harness("report", "--json").out

    assert terminal.harness("export", "--to", "best").code == 0
    output = files_in(terminal.home / "best/output")
    assert (sorted(output), output["value"]) == (["luck", "value"], b"70\n")
    assert sorted(path.name for path in (terminal.home / "best").iterdir()) == [
        "build.sh",
        "output",
        "score.sh",
        "task.toml",
    ]
    assert terminal.harness("export", "--branch", "best").code == 0
    assert git(terminal, "show", "best~2:task/output/value", "best:task/output/value") == "90\n70\n"
    assert terminal.harness("export", "--patch", "best.patch").code == 0
    git(terminal, "apply", "--check", terminal.home / "best.patch")
    assert terminal.harness("apply", second["run_id"]).code == 0
    assert files_in(terminal.task / "output") == output

    # What was applied is now the user's own, even if git ignores it.
    (terminal.project / ".gitignore").write_text("output/\n")
    provider.script(ENGINEER, proposes_build("echo 5 > $HARNESS_OUT/value"))
    third = terminal.run("--no-sandbox").json
    assert (third["baseline_score"], third["best_score"]) == (70, 5)
    assert terminal.harness("apply", third["run_id"]).code == 0
    assert files_in(terminal.task / "output") == {"value": b"5\n"}
    assert terminal.harness("apply", third["run_id"], "--undo").code == 0
    assert files_in(terminal.task / "output") == output


@pytest.mark.slow
def test_a_record_that_the_engineer_found_once_in_evaluate_outlasts_a_stop_and_its_later_edits(
    terminal, provider
):
    write_output_task(terminal, lowering_by(1), NO_REBUILDS)
    terminal.routes.write_text(table_text(limits="max_turns = 4"))

    def rewriting(build):
        return Tool("edit", {"path": "build.sh", "old": "", "new": build})

    lucky = "echo -$HARNESS_SEED > $HARNESS_OUT/value"
    provider.script_turns(
        ENGINEER,
        [
            Tool("edit", {"path": "output/value", "old": "", "new": "1"}),
            rewriting(lucky),
            Tool("evaluate", {}),
        ],
        Raw(401),
        [rewriting(lowering_by(2)), Tool("evaluate", {})],
        [rewriting("echo 7 > $HARNESS_OUT/value"), finish("propose")],
    )
    provider.script_turns(FALSIFIER, Tool("run", {"command": "cat output/value"}), finish("survive"))
    assert terminal.run().json["status"] == "failed_closed"
    best = terminal.resume().json["best_score"]

    refusal, _, lucky_try, _, next_try = tool_results(provider.sent_to(ENGINEER)[-1])
    assert "not editable" in refusal
    assert f"a score of {best + 2:.0f}." in lucky_try
    assert f"a score of {best:.0f}." in next_try
    assert f"{best:.0f}" in tool_results(provider.sent_to(FALSIFIER)[-1])[0]
    assert terminal.harness("export", "--to", "best").code == 0
    assert (terminal.home / "best/build.sh").read_text() == lowering_by(2)


@pytest.mark.slow
def test_a_random_build_is_no_noise_and_does_not_hide_that_edits_miss_the_score(terminal):
    write_output_task(terminal, "echo $HARNESS_SEED > $HARNESS_OUT/value")
    assert "the same each time" in terminal.harness("doctor", terminal.task, "--routes", terminal.routes).out
    terminal.change(
        "task.toml", '"build.sh"]\n[score]', '"-c", "echo $HARNESS_SEED > $HARNESS_OUT/value"]\n[score]'
    )
    result = terminal.run()
    assert (result.code, "no edit can reach the score" in result.err) == (2, True)


@pytest.mark.slow
def test_a_task_that_takes_up_the_key_resumes_as_it_began_and_then_goes_on_from_its_best(terminal, provider):
    write_output_task(terminal, "echo 100 > $HARNESS_OUT/value")
    terminal.change("task.toml", 'answer = "output"', "# the key")
    provider.script(ENGINEER, proposes_build("echo 90 > $HARNESS_OUT/value"))
    provider.script(REVIEWER, Raw(401), envelope("approve"))
    assert terminal.run("--no-sandbox").json["status"] == "failed_closed"

    terminal.change("task.toml", "# the key", 'answer = "output"')
    assert terminal.resume().json["best_score"] == 90
    assert len(provider.sent_to(ENGINEER)) == len(provider.sent_to(FALSIFIER)) == 1

    terminal.change("task.toml", "confirm_seconds", f"{NO_REBUILDS}\nconfirm_seconds")
    provider.script(ENGINEER, proposes_build(lowering_by(5)))
    later = terminal.run("--no-sandbox").json
    assert (later["baseline_score"], later["best_score"]) == (90, 85)
