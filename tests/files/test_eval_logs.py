"""Logs that lm-evaluation-harness and Inspect wrote, by eval_logs/making/make.py."""

import json
import re
import shlex
import shutil
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import purex
from purex.files.eval_logs import read_logs

LOGS = Path(__file__).parent / "eval_logs"
MODELS = ["acme/model-1", "acme/model-2"]


@pytest.fixture
def harness(tmp_path):
    return shutil.copytree(LOGS / "harness", tmp_path / "harness")


@pytest.fixture
def inspect(tmp_path):
    return shutil.copytree(LOGS / "inspect", tmp_path / "inspect")


def read(path, reward=None, by=None, **columns):
    """Each arm's scores of each item, and the notes as one text."""
    records, notes = read_logs(path, columns | ({"reward": reward} if reward else {}), by)
    assert list(records()) == list(records())
    scores = defaultdict(lambda: defaultdict(list))
    for record in records():
        scores[record[columns.get("arm", "model")]][record["item"]].append(
            record[reward or "score"]
        )
    return scores, " ".join(notes)


def mean(items):
    return np.mean([np.mean(scores) for scores in items.values()])


def one(folder, pattern):
    [path] = folder.glob(pattern)
    return path


def edit(path, change, to=None):
    content = json.loads(path.read_text())
    change(content)
    (to or path).write_text(json.dumps(content))


def edit_lines(path, change):
    samples = [json.loads(line) for line in path.read_text().splitlines()]
    for sample in samples:
        change(sample)
    path.write_text("".join(json.dumps(sample) + "\n" for sample in samples))


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        ("pick_sum", "acc,none"),
        ("pick_sum", "acc_norm,none"),
        ("say_sum", "exact_match,whole"),
        ("say_sum", "exact_match,digits"),
    ],
)
def test_means_are_those_that_the_harness_reports(task, metric):
    scores, notes = read(LOGS / "harness", metric)
    assert list(scores) == MODELS
    for model in MODELS:
        path = one(LOGS / "harness" / model.replace("/", "__"), "results_*")
        assert mean(scores[model]) == json.loads(path.read_text())["results"][task][metric]
        assert sorted(scores[model]) == [f"{task}/{i}" for i in range(4)]
    assert "Tasks left out" in notes


@pytest.mark.parametrize("scorer", ["match", "includes"])
def test_means_are_those_that_inspect_reports(scorer):
    scores, notes = read(LOGS / "inspect", scorer)
    reported = json.loads((LOGS / "inspect/weak.json").read_text())["results"]["scores"]
    [accuracy] = [each["metrics"]["accuracy"] for each in reported if each["name"] == scorer]
    assert mean(scores["mockllm/weak"]) == pytest.approx(accuracy["value"])
    assert scores["mockllm/strong"] == {f"sums/q{i}": [1, 1] for i in range(3)}
    # The second epoch of this sample raised an error.
    assert scores["mockllm/weak"]["sums/q2"] == [0]
    assert "not taken as 0: 1 of mockllm/weak" in notes


@pytest.mark.parametrize(
    ("folder", "reward", "n_options"),
    [
        ("harness", None, 5),
        ("harness", "exact_match", 2),
        ("inspect", None, 2),
        ("inspect", "f1", 2),
    ],
)
def test_every_option_that_an_error_offers_works(folder, reward, n_options):
    with pytest.raises(purex.InputError) as caught:
        read(LOGS / folder, reward)
    options = re.findall(r"--columns (\S+)", str(caught.value))
    assert len(options) == n_options
    for option in options:
        assert len(read(LOGS / folder, shlex.split(option)[0].removeprefix("reward="))[0]) == 2


def test_tasks_with_other_metrics_are_pooled_when_asked():
    scores, notes = read(LOGS / "harness", "acc+exact_match,whole")
    assert [len(items) for items in scores.values()] == [8, 8]
    assert "left out" not in notes


def test_what_is_no_mean_is_no_score(harness):
    with pytest.raises(purex.InputError, match="over the whole task"):
        read(harness, "brier_score")
    for path in harness.glob("*/samples_pick*"):
        edit_lines(path, lambda sample: sample.update(metrics=["perplexity"], perplexity=-2.5))
    with pytest.raises(purex.InputError, match="over the whole task"):
        read(harness, "perplexity")


def test_metrics_of_which_less_is_better(harness):
    for path in harness.glob("*/results_*"):
        edit(path, lambda results: results["higher_is_better"]["pick_sum"].update(acc=False))
    assert "--minimize" in read(harness, "acc")[1]
    with pytest.raises(purex.InputError, match="cannot be one score"):
        read(harness, "acc+exact_match,whole")


def test_only_tasks_that_every_model_ran_are_pooled(harness):
    one(harness, "*1/samples_say*").unlink()
    scores, notes = read(harness, "acc")
    assert "not every model ran them: say_sum" in notes
    assert scores[MODELS[0]].keys() == scores[MODELS[1]].keys()
    one(harness, "*2/samples_pick*").unlink()
    with pytest.raises(purex.InputError, match="No task was run by every model"):
        read(harness, "acc")


def test_files_may_be_named_one_by_one_or_renamed(harness, tmp_path):
    expected = read(harness, "acc")[0]
    assert read(sorted(harness.glob("*/results_*")), "acc")[0] == expected
    assert read([*harness.glob("*/samples_pick*"), harness], "acc")[0] == expected
    for path in harness.glob("*/results_*"):
        path.unlink()
    assert read(harness, "acc")[0] == expected
    renamed = [one(harness, f"*{i}/samples_pick*").rename(tmp_path / f"m{i}.jsonl") for i in (1, 2)]
    scores = read(renamed, "acc")[0]
    assert [mean(scores[name]) for name in ("m1", "m2")] == [mean(expected[m]) for m in MODELS]


def test_questions_are_matched_by_their_text_if_the_ids_differ(harness):
    def pairs(scores):
        return sorted([scores[model][item] for model in MODELS] for item in scores[MODELS[0]])

    expected = pairs(read(harness, "exact_match,whole")[0])
    edit_lines(one(harness, "*2/samples_say*"), lambda s: s.update(doc_id=3 - s["doc_id"]))
    assert pairs(read(harness, "exact_match,whole")[0]) == expected


def test_one_model_run_in_two_ways_is_two_arms(inspect):
    def warmer(log):
        log["eval"]["model_generate_config"] = {"temperature": 0.7, "max_connections": 4}
        log["eval"]["model_args"]["api_key"] = "hidden"

    edit(inspect / "weak.json", warmer, inspect / "warm.json")
    assert list(read(inspect, "match")[0]) == [
        "mockllm/strong",
        "mockllm/weak (temperature=0.7)",
        "mockllm/weak (temperature=default)",
    ]


def test_runs_in_other_folders_are_other_arms(tmp_path):
    for prompt in ("terse", "polite"):
        shutil.copytree(LOGS / "harness/acme__model-1", tmp_path / prompt / "acme__model-1")
    assert list(read(tmp_path, "acc")[0]) == ["acme/model-1 (polite)", "acme/model-1 (terse)"]


def test_the_latest_of_two_like_runs_counts(inspect):
    def later(log):
        log["eval"]["created"] = "2099-01-01T00:00:00+00:00"
        log["samples"][0]["scores"]["match"]["value"] = "P"

    edit(inspect / "weak.json", later, inspect / "again.json")
    scores, notes = read(inspect, "match")
    assert scores["mockllm/weak"]["sums/q0"] == [0.5, 1]
    assert "later run of the same model and task: weak.json" in notes


def test_tasks_may_be_the_arms(inspect):
    (inspect / "strong.eval").unlink()
    edit(inspect / "weak.json", lambda log: log["eval"].update(task="b"), inspect / "b.json")
    scores = read(inspect, "match", arm="task")[0]
    assert scores["b"] == scores["sums"] == {"q0": [1, 1], "q1": [0, 0], "q2": [0]}


@pytest.mark.parametrize(
    ("value", "expected"),
    [("N", [0]), (True, [1]), ("Yes", [1]), ("0.25", [0.25]), (None, []), (float("nan"), [])],
)
def test_inspects_values(inspect, value, expected):
    edit(
        inspect / "weak.json", lambda log: log["samples"][2]["scores"]["match"].update(value=value)
    )
    assert read(inspect, "match")[0]["mockllm/weak"]["sums/q2"] == expected


@pytest.mark.parametrize("value", ["B", [1, 0], float("inf")])
def test_a_value_that_is_no_score_is_not_taken_for_zero(inspect, value):
    edit(
        inspect / "weak.json", lambda log: log["samples"][2]["scores"]["match"].update(value=value)
    )
    with pytest.raises(purex.InputError, match="sample q2"):
        read(inspect, "match")


def test_a_scorer_with_several_values(inspect):
    def split(log):
        for sample in log["samples"]:
            sample["scores"] = {"judge": {"value": {"true": "C", "kind": 0.5}}}

    edit(inspect / "weak.json", split)
    assert mean(read(inspect / "weak.json", "judge.kind")[0]["mockllm/weak"]) == 0.5


def test_an_older_archive_of_a_run_that_was_cut_short(inspect):
    log = json.loads((inspect / "weak.json").read_text())
    (inspect / "weak.json").unlink()
    with zipfile.ZipFile(inspect / "weak.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": log["eval"]}))
        for sample in log["samples"][:2]:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    scores, notes = read(inspect, "match")
    assert scores["mockllm/weak"] == {"sums/q0": [1], "sums/q1": [0]}
    assert "unfinished" in notes


@pytest.mark.parametrize("pattern", ["*/*.eval", "*/weak.json", "*/*1/*pick*", "*/*1/results*"])
def test_a_log_that_is_cut_off_is_refused(inspect, harness, tmp_path, pattern):
    path = one(tmp_path, pattern)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(purex.InputError, match=f"{path.name} is a log of .* damaged"):
        read(inspect if inspect in path.parents else harness, "acc")


def test_what_cannot_be_compared_is_refused(inspect, harness, tmp_path):
    with pytest.raises(purex.InputError, match="both"):
        read(tmp_path)
    for path in harness.glob("*1/samples_*"):
        path.unlink()
    with pytest.raises(purex.InputError, match="--log_samples"):
        read(harness)


def test_other_files_are_left_to_other_readers(tmp_path):
    (tmp_path / "a.csv").write_text("arm,reward\na,1\n")
    (tmp_path / "b.json").write_text('{"results": {"a": [1, 0]}, "eval": {}}')
    (tmp_path / "c.jsonl").write_text('{"doc_id": 1, "model": "a", "score": 1}\n')
    assert all(read_logs(path) is None for path in [tmp_path, *tmp_path.iterdir(), "absent.json"])
    with pytest.raises(purex.InputError, match="is not such a log"):
        read_logs([LOGS / "inspect", tmp_path / "a.csv"])


def test_numbers_that_the_harness_wrote_as_text(harness):
    expected = read(harness, "acc")[0]
    edit_lines(one(harness, "*1/*pick*"), lambda s: s.update(acc=str(bool(s["acc"]))))
    edit_lines(
        one(harness, "*2/*pick*"), lambda s: s.update(acc=str(s["acc"]), doc_id=1.0 * s["doc_id"])
    )
    assert read(harness, "acc")[0] == expected


def test_an_empty_log_in_a_folder_is_not_passed_over(inspect):
    (inspect / "2026-01-02T03-04-05-00-00_sums_TCicJDWGNYbn9U9568XFSK.json").touch()
    with pytest.raises(purex.InputError, match="damaged"):
        read(inspect, "match")
