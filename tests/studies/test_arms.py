"""Arms: named changes, with varied keys of their own."""

import csv
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import fast, small
from swaynet.analysis import cell_means, paired_differences, save_table, select

STEP, LOSS, EVERY = "agents.step_size", "network.loss", "agents.algorithm.every"
ARMS = {"Plain": {}, "Lazy: 0.5": {"agents.algorithm": {"kind": "lazy", "every": 2}, "agents.batch": 2}}
VARY = {LOSS: [0, 0.3], f"Lazy: 0.5:{EVERY}": [3, 9]}
NOISY = small({"population.variance": 4})


class Scaled(sw.Rule):
    def __init__(self, factor):
        self.factor = factor

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - self.factor * step_size * gradient


@pytest.fixture(scope="module")
def study():
    return sw.sweep(NOISY, VARY, 2, arms=ARMS, workers=1)


def by_hand(arm, loss, every, seed):
    own = {} if every is None else {EVERY: every}
    return fast(NOISY, ARMS[arm] | own | {LOSS: loss, "seed": seed}).summary.gap


def drawn(plot, sweep, **options):
    return plot(sweep, Figure().subplots(), **options)


def test_each_arm_runs_its_own_changes_and_values(study):
    cells = [("Plain", 0, None), ("Plain", 0.3, None)]
    cells += [("Lazy: 0.5", loss, every) for loss in (0, 0.3) for every in (3, 9)]
    assert study.results.select("arm", LOSS, EVERY, "seed", "gap").rows() == [
        (*cell, seed, by_hand(*cell, seed)) for cell in cells for seed in (0, 1)
    ]


def test_every_cell_is_paired_with_the_baseline(study):
    def mean(*cell):
        return (by_hand(*cell, 0) + by_hand(*cell, 1)) / 2

    for baseline, first in ((None, ("Plain", None)), ("Lazy: 0.5", ("Lazy: 0.5", 3))):
        paired = paired_differences(study, baseline=baseline).select("arm", LOSS, EVERY, "gap").rows()
        assert len(paired) == 4
        for arm, loss, every, gap in paired:
            assert gap == pytest.approx(mean(arm, loss, every) - mean(first[0], loss, first[1]))
    assert paired_differences(study, baseline="Lazy: 0.5")["baseline"][0] == f"Lazy: 0.5, {EVERY} = 3"
    assert paired_differences(study, "loss")["pairs"].to_list() == [2, 2, 2]
    assert paired_differences(study, "every").select(LOSS, EVERY).rows() == [(0, 9), (0.3, 9)]


def test_tables_set_the_arms_side_by_side(study):
    lines = save_table(study, "t.md", ["gap"]).read_text("utf-8").splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines[2:8]]
    assert [row[:3] for row in rows[:3]] == [["0", "Plain", "–"], *(["0", "Lazy: 0.5", k] for k in "39")]
    gaps = cell_means(study).filter(**{LOSS: 0})["gap"]
    assert ["**" in row[3] for row in rows[:3]] == [gap == gaps.min() for gap in gaps]
    kept = cell_means(select(study, {"every": 9, LOSS: 0})).select("arm", EVERY).rows()
    assert kept == [("Plain", None), ("Lazy: 0.5", 9)]
    assert "Differences from Plain" in str(study)


def test_plots_give_each_arm_a_colour(study):
    lines = drawn(sw.plots.plot_curves, study, where={LOSS: 0}, against="bits").lines
    assert [line.get_label() for line in lines] == ["Plain, 0", "Lazy: 0.5, 0, 3", "Lazy: 0.5, 0, 9"]
    assert lines[0].get_color() != lines[1].get_color() == lines[2].get_color()
    level = drawn(sw.plots.plot_means, study, where={LOSS: 0}, against="every")
    plain = cell_means(study)["gap"][0]
    assert [[3, plain], [9, plain]] in [line.get_xydata().tolist() for line in level.lines]
    assert "drawn at every value" in level.caption
    for options in ({"panels": EVERY}, {"colour": EVERY}, {"panels": "auto"}):
        assert sum(len(ax.lines) for ax in drawn(sw.plots.plot_curves, study, **options).figure.axes) == 6
    assert len(drawn(sw.plots.plot_heat_map, study, panels="auto").figure.axes) == 3


def test_an_arm_that_sends_nothing_is_not_left_out_in_silence():
    alone = {"network.topology": {"nodes": list("abcdef"), "edges": []}}
    done = sw.sweep(small(), arms={"Ring": {}, "Alone": alone}, workers=1)
    assert "since bits stays 0: arm = Alone" in drawn(sw.plots.plot_curves, done, against="bits").caption


def test_names_stay_text(command):
    names = ["=1+1", "a:b", "a", "<b>$x$ & 5%", "m.f()", "7"]
    Path("arms.toml").write_text("".join(f'["{name}"]\n' for name in names))
    vary = ["--vary", "=1+1:steps=2", "--vary", "a:b:steps=3", "--vary", "a:steps=4"]
    done = command(
        "sweep", "ring", "--set", "steps=1", "--arms", "arms.toml", *vary, "--workers", 1, "--out", "s"
    )
    assert done.status == 0
    assert sw.open_sweep("s").results.select("arm", "updates").rows() == list(
        zip(names, [50, 75, 100, 25, 25, 25], strict=True)
    )
    assert [row[0] for row in csv.reader(save_table("s", "t.csv").open())][1:] == ["'=1+1", *names[1:]]
    latex = save_table("s", "t.tex").read_text()
    assert r"$<$b$>$\$x\$ \& 5\%" in latex and "m.f()" in latex
    page = sw.report("s", "s.html").read_text("utf-8")
    assert "&lt;b&gt;$x$" in page and "<b>$x$" not in page and "What each arm changes" in page
    assert select("s", {"arm": 7}).results["arm"].to_list() == ["7"]


def test_a_file_acts_as_set_does():
    Path("elsewhere").mkdir()
    Path("elsewhere/edges.txt").write_text("0 1\n1 2\n2 3\n3 4\n4 5\n")
    Path("elsewhere/arms.toml").write_text(
        "Inline = {agents.batch = 3}\n"
        "[Dotted]\nagents.step_size.a0 = 2\n"
        "[Braces]\nagents.step_size = {a0 = 2, a1 = 30}\n"
        '[Line.network]\ntopology = {file = "edges.txt"}\nloss = "none"\n'
    )
    base = small({STEP: {"a0": 1, "a1": 10, "warmup": 5}, LOSS: 0.2, "population.variance": 1})
    changes = [
        {"agents.batch": 3},
        {STEP: {"a0": 2, "a1": 10, "warmup": 5}},
        {STEP: {"a0": 2, "a1": 30}},
        {"network.topology": {"file": "elsewhere/edges.txt"}, LOSS: 0},
    ]
    gaps = sw.sweep(base, arms="elsewhere/arms.toml", workers=1).results["gap"].to_list()
    assert gaps == [fast(base, change).summary.gap for change in changes]


@pytest.mark.parametrize(
    ("vary", "arms", "words"),
    [
        ({f"Plian:{STEP}": [1]}, ARMS, "no arm 'Plian'. Did you mean 'Plain'"),
        ({f"Plain:{STEP}": [1]}, None, "no arm 'Plain'. Give some"),
        ({"agents.batch": [1]}, ARMS, "'Lazy: 0.5' sets agents.batch"),
        ({EVERY: [1]}, ARMS, f"'Lazy: 0.5' sets {EVERY}"),
        ({EVERY: [1]}, {"A": {}, "B": {"agents.algorithm": "lazy"}}, "arm=A.*write 'ARM:KEY'"),
        ({f"Plain:{STEP}": [1], f"Plain: {STEP.upper()}": [2]}, ARMS, "given twice"),
        ({"arm": ["Plain"]}, ARMS, "Give arms with"),
        ({}, {"A": {"network.los": 1}}, "Did you mean 'loss'.*arm=A"),
        ({}, {"A": {"seed": 1}}, "sets the seed"),
        ({}, {"A": {"setup.size": 1}}, "no setup"),
        ({}, {"A": "sync"}, "dict of dotted keys"),
        ({}, {"A": {}, "a": {}}, "letter case"),
        ({}, {1: {}}, "cannot name an arm"),
        ({}, ["A"], "`arms`: got"),
        ({}, "missing.toml", "cannot read"),
        ({}, b'agents.mode = "sync"', "agents is not in an arm"),
        ({}, b"[lr0.1]", r'write \["lr0.1"\]'),
        ({}, b"[lr0.1]\nsteps = 3", r'write \["lr0.1"\]'),
        ({}, b"", "no arm"),
    ],
)
def test_refusals(vary, arms, words):
    if isinstance(arms, bytes):
        Path("arms.toml").write_bytes(arms)
    with pytest.raises(sw.InputError, match=words):
        sw.sweep(small(), vary, arms="arms.toml" if isinstance(arms, bytes) else arms, workers=1)


def test_a_folder_takes_further_arms_and_refuses_changed_ones():
    def again(arms, vary=None):
        return sw.sweep(small(), vary, out="s", arms=arms, workers=1)

    first = again({"Plain": {}, "Mine": {"agents.algorithm": Scaled(1)}}).results
    both = again({"Other": {"agents.algorithm": Scaled(1)}}, {f"Other:{STEP}": [0.2]}).results
    assert both.select("arm", STEP).rows() == [("Plain", None), ("Mine", None), ("Other", 0.2)]
    assert both["run"][:2].equals(first["run"])
    for arms, vary, words in (
        ({"Plain": {LOSS: 0.1}}, None, "the arm 'Plain'"),
        ({"Mine": {"agents.algorithm": Scaled(2)}}, None, "the arm 'Mine'"),
        ({"Plain": {}}, {STEP: [0.2]}, "the varied keys"),
        (None, {STEP: [0.2]}, "the varied keys"),
    ):
        with pytest.raises(sw.InputError, match=words):
            again(arms, vary)


def test_an_arm_gives_setup_its_parameters():
    def echo(sim, size, offset=0):
        return {"echo": size + offset}

    arms = {"A": {"setup.size": 1}, "B": {"setup.offset": 10}}
    done = sw.sweep(small({"steps": 1}), {"B:setup.size": [2, 3]}, arms=arms, setup=echo, workers=1)
    assert done.results["echo"].to_list() == [1, 12, 13]
