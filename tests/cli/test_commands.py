import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

import swaynet as sw
from support import fast, small, start_command, strict_json
from swaynet.agents.rules.catalogue import RULES

SHORT = ["ring", "--set", "steps=20"]


def test_run_ends_with_plain_lines_and_a_new_folder(command):
    result = command("run", *SHORT, "--set", "network.loss=0.5")
    (folder,) = Path("runs").iterdir()
    assert result.status == 0
    assert all(
        words in result.out for words in ("Finished", "The stable point is 100", "dropped", str(folder))
    )


def test_run_says_why_there_is_no_stable_point_and_exits_with_0_when_it_diverges(command):
    result = command("run", "ring", "--set", "population.sensitivity=30")
    assert (
        result.status == 0 and "Diverged" in result.out and "no stable point: the average gain" in result.out
    )


def test_run_gives_the_risk_only_on_request_if_the_rule_does_not_seek_the_optimum(command):
    result = command("run", *SHORT, "--json")
    assert "risk" not in result.err and "optimum" not in result.err and result.json["risk"] > 0
    assert "The risk is" in sw.report(result.json["path"], "page.html", budget=0).read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (SHORT, "the stable point, 100"),
        (["lopsided-loss"], "% from the stable point"),
        (["lopsided-loss", "--set", "population.sensitivity=[0.4,0.4,0.4,1.4,1.4,1.4]"], "run away"),
        (["lopsided-loss", "--set", "agents.algorithm=robust-tracking"], "mean decision at the stable point"),
        (["ring", "--set", "agents.step_size=9"], "diverged"),
        (["ring", "--set", "agents.step_size=9", "--budget", 0], "no forecast"),
    ],
)
def test_check_opens_with_what_to_expect(command, arguments, words):
    assert words in command("check", *arguments).out.splitlines()[0]


def test_check_gives_the_theory_on_request(command):
    plain, whole = (command("check", *SHORT, *more).out for more in ([], ["--theory"]))
    assert "--theory" in plain and "Forecast" in plain
    assert all(words in whole and words not in plain for words in ("Lemma 3", "A4", "Optimum", "ρ = "))


def test_run_points_to_explain_whose_remedy_can_be_pasted(command):
    assert (
        "`swaynet explain run`" in command("run", "lopsided-loss", "--engine", "compiled", "--out", "run").err
    )
    remedy = command("explain", "run", "--json").json["advice"][0].partition("Remedy: ")[2].split()
    cured = command("run", "lopsided-loss", "--engine", "compiled", *remedy, "--json").json
    assert cured["theta_mean"] == pytest.approx([33.33], rel=0.02) and cured["warnings"] == []


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (
            ["run", *SHORT],
            "status agents theta theta_mean stable_point gap consensus_error updates time messages warnings",
        ),
        (["run", "leaf", "--set", "steps=2"], "train_loss train_accuracy test_accuracy"),
        (
            ["check", *SHORT],
            "agents edges components rho contraction stable_point bound_applies reasons expected",
        ),
        (["check", *SHORT, "--set", "agents.step_size=1e-7"], "bounds crossover_step"),
        (["check", "b-connected", "--set", "steps=2"], "b rho_bar"),
        (["check", "leaf"], "jacobian_radius stable_point_residual"),
        (
            ["threshold", *SHORT, "--vary", "population.sensitivity", "--between", -1, 2, "--workers", 1],
            "threshold low high",
        ),
        (
            [
                "sweep",
                *SHORT,
                "--vary",
                "agents.algorithm=dsgd-gd,{kind=lazy,every=2}",
                "--seeds",
                2,
                "--workers",
                1,
            ],
            "cells paired_differences",
        ),
        (["explain", "run"], "say pace effective_sensitivity predicted_point details"),
        (["replay", "run"], "agrees"),
        (["plot", "run", "--out", "plot.svg"], "path"),
        (["report", "run", "--out", "page.html"], "path"),
        (["presets"], "presets"),
    ],
)
def test_json_is_one_object_and_the_words_go_to_standard_error(command, arguments, keys):
    fast(small(), out="run")
    result = command(*arguments, "--json")
    assert result.status == 0 and set(keys.split()) <= result.json.keys() and result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "rnig"], "Did you mean 'ring'"),
        (["run", "nowhere.toml"], "cannot read"),
        (["run", "spam"], "archive.ics.uci.edu"),
        (["run", "ring", "--set", "network.loss"], "KEY=VALUE"),
        (["run", "ring", "--set", "network.loss=nan"], "network.loss"),
        (["run", "ring", "--engine", "fast"], "engine"),
        (["presets", "nothing"], "no preset"),
        (["sweep", "ring", "--vary", "network.loss=log:0:1:3"], "not a range"),
        (["threshold", "ring", "--vary", "agents.mode", "--between", 0, 1], "agents.mode"),
        (["explain", "nowhere"], "is not a run"),
        (["events", "run", "--event", "sned"], "Did you mean 'send'"),
        (["events", "run", "--agent", "9"], "--agent"),
        (["plot", "run", "--out", "plot.jpg"], ".png"),
        (["plot", "run", "--out", "plot.png", "--kind", "loss"], "logistic"),
        (["plot", "run", "--out", "plot.png", "--coordinate", "0"], "does not take it"),
        (["report", "run", "--out", "run/events"], "is a folder"),
        (["reproduce", "spam"], "--spambase"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(command, arguments, message):
    fast(small(), out="run")
    result = command(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1) and message in result.err
    assert [path.name for path in Path().iterdir()] == ["run"]


@pytest.mark.parametrize(
    ("call", "arguments", "in_python", "as_flags"),
    [
        (
            lambda: sw.sweep("ring", {"steps": [1, 2]}, best_over="steps"),
            ["sweep", "ring", "--vary", "steps=1,2", "--best-over", "steps"],
            ["`best_over`: ", "`seeds=2`"],
            ["--best-over: ", "--seeds 2"],
        ),
        (
            lambda: sw.sweep("ring", at=1),
            ["sweep", "ring", "--at", 1],
            ["`start`", "`at`"],
            ["--from", "--at"],
        ),
        (lambda: sw.run("ring", "run"), ["run", "ring", "--out", "run"], ["`force=True`"], ["--force to"]),
        (
            lambda: sw.why("run", 0, 1),
            ["why", "run", "--agent", 0, "--at", 1],
            ['`record.events="all"`'],
            ["--set record.events=all"],
        ),
    ],
)
def test_python_is_told_of_arguments_and_the_command_of_flags(command, call, arguments, in_python, as_flags):
    fast(small({"record.events": "off"}), out="run")
    with pytest.raises(sw.InputError) as refused:
        call()
    said = command(*arguments).err
    assert all(words in str(refused.value) for words in in_python) and "--" not in str(refused.value)
    assert all(words in said for words in as_flags) and "`" not in said


def test_a_name_of_the_users_does_not_become_a_flag(command):
    folder, graph = "my `force` run", nx.cycle_graph(["`out`", *"bcdef"])
    fast(small({"network.topology": graph}), out=folder)
    assert f"--out: {folder} is not empty" in command("run", "ring", "--out", folder).err
    assert "'`out`'" in command("events", folder, "--agent", "out").err
    assert command("explain", folder, "--budget", 0, "--json").json["agents"][0] == "`out`"


def test_a_printed_preset_is_a_scenario(command):
    Path("own.toml").write_text(command("presets", "dropouts").out, encoding="utf-8")
    assert command("run", "own.toml", "--set", "steps=3", "--json").json["updates"] == 75


def test_events_are_filtered(command):
    fast(small(), out="run")
    out = command(
        "events", "run", "--event", "send", "--event", "update", "--agent", 2, "--between", 3, 4
    ).out
    rows = [strict_json(line) for line in out.splitlines()]
    assert len(rows) == 2 * 5 and all(2 in (row["agent"], row["sender"], row["receiver"]) for row in rows)


def test_names_stay_text_in_a_spreadsheet(command):
    fast(small({"network.topology": nx.cycle_graph(["=1+1", "@x", "+y", "-z", "a,b", "c"])}), out="run")
    rows = csv.DictReader(io.StringIO(command("events", "run", "--event", "update", "--format", "csv").out))
    assert {row["agent_name"] for row in rows} == {"'=1+1", "'@x", "'+y", "'-z", "a,b", "c"}


def test_events_end_quietly_when_the_reader_has_enough():
    fast(small({"steps": 5000}), out="run")
    process = start_command("events", "run")
    assert strict_json(process.stdout.readline())["event"] == "send"
    process.stdout.close()
    assert process.stderr.read() == "" and process.wait() == 0


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_plots_are_saved_in_each_format_and_can_be_redrawn(command, suffix, start):
    fast(small(), out="run")
    for options in (
        ["--kind", "messages", "--between", 2, 5, "--agent", 0, "--agent", 1],
        ["--kind", "graph"],
    ):
        assert command("plot", "run", "--out", f"plot.{suffix}", *options).status == 0
    assert Path(f"plot.{suffix}").read_bytes().startswith(start)


def test_every_command_has_help_and_names_a_missing_argument(command):
    listed = command("--help").out.partition("Commands:\n")[2].splitlines()
    assert len(listed) >= 11
    for name in (line.split()[0] for line in listed):
        assert command(name, "--help").out.startswith(f"Usage: swaynet {name}")
    assert command("run").status == 2 and "SCENARIO" in command("run").err


def test_the_help_of_plot_lists_each_kind_with_what_it_shows_and_its_options(command):
    entries = re.split(r"\n  (?=\S)", command("plot", "--help").out.partition("Kinds for a run:")[2])[1:]
    kinds = {kind: " ".join(words) for kind, *words in map(str.split, entries)}
    drawn = {name.removeprefix("plot_").replace("_", "-") for name in sw.plots.__all__} - {"weakest"}
    assert kinds.keys() == drawn and all(text.startswith("Draws") for text in kinds.values())
    assert "--between, --agent" in kinds["messages"] and "--" not in kinds["queues"]
    assert "--band" in kinds["curves"] and "--band" not in kinds["heat-map"]


def test_an_unknown_rule_is_told_every_rule(command):
    said = command("run", "ring", "--set", "agents.algorithm=zzz").err
    assert [name for name in RULES if name not in said] == []


def test_help_imports_no_heavy_library():
    program = (
        "import sys, swaynet.cli.main; print({'numpy', 'polars', 'numba', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
