"""Fair comparisons, and the figures and tables of a sweep."""

import csv
import itertools
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import swaynet as sw
from support import small
from swaynet.analysis import cell_curves, cell_means, paired_differences, save_table, select

RULE, STEP, LOSS = "agents.algorithm", "agents.step_size", "network.loss"
VARY = {RULE: ["dsgd-gd", {"kind": "lazy", "every": 20}], STEP: [0.03, 0.1, 0.3, 9], LOSS: [0, 0.2, 0.4]}
AWKWARD = ["=1+1", r"\input{x} 50% & $a_b^c$ #~", "[a] <b>|*c*", "d--e"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    scenario = small({"steps": 100, "population.variance": 20, "record.per_decade": 2})
    return sw.sweep(scenario, VARY, 4, tmp_path_factory.mktemp("study"), workers=1)


@pytest.fixture(scope="module")
def awkward():
    def scored(sim, name):
        return {"=100% <i>": 1e-5}

    return sw.sweep(small({"steps": 2, "name": "R&D {"}), {"setup.name": AWKWARD}, setup=scored, workers=1)


def drawn(plot, sweep, **options):
    return plot(sweep, Figure().subplots(), **options).figure


def words(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


def test_the_best_value_is_chosen_on_some_seeds_and_reported_on_others(study):
    cells, results = cell_means(select(study, best_over=STEP)), study.results
    assert cells.select(RULE, LOSS).rows() == results.select(RULE, LOSS).unique(maintain_order=True).rows()
    for cell in cells.iter_rows(named=True):
        errors = results.filter(**{RULE: cell[RULE], LOSS: cell[LOSS]})["error"].to_numpy().reshape(4, 4)
        best = errors[:, :2].mean(axis=1).argmin()
        assert (cell[STEP], cell["runs"], cell["at_edge"]) == (VARY[STEP][best], 2, best == 0)
        assert cell["error"] == pytest.approx(errors[best, 2:].mean())
    paired = paired_differences(select(study, best_over=STEP))
    assert paired["error"].to_list() == pytest.approx((cells["error"][3:] - cells["error"][:3]).to_list())


def test_a_best_value_at_the_edge_is_warned_of(command):
    arguments = [
        "sweep",
        "ring",
        "--set",
        "steps=20",
        "--seeds",
        2,
        "--best-over",
        STEP,
        "--workers",
        1,
        "--out",
        "s",
    ]
    narrow = command(*arguments, "--vary", f"{STEP}=0.01,0.1", "--json").json
    assert narrow["cells"][0][STEP] == 0.1 and "edge" in narrow["warnings"][0]
    wider = command(*arguments, "--vary", f"{STEP}=0.3,30", "--json").json
    assert wider["cells"][0][STEP] == 0.3 and not wider["warnings"]
    assert len(cell_means(select("s", best_over="none"))) == 4
    assert command(*arguments, "--vary", f"{STEP}=1", "--seeds", 1).status == 2


def test_best_follows_the_goal_or_the_direction_given():
    def reward(sim, size):
        return {"reward": -abs(size - 2)}

    done = sw.sweep(
        small({"steps": 2}), {"setup.size": [1, 2, 4]}, 2, setup=reward, goal="reward>=0", workers=1
    )
    best = [
        select(done, best_over="size", metric=metric).results["setup.size"][0]
        for metric in (None, "reward", "max:reward", "min:reward")
    ]
    assert best == [2, 2, 2, 4]


def test_an_interval_of_a_positive_quantity_stays_positive(study):
    pairs = select(study, best_over=STEP)
    students = pairs.results.group_by(RULE, LOSS).agg(
        low=pl.col("gap").mean() - 12.7 * pl.col("gap").std() / 2**0.5
    )
    assert students["low"].min() < 0
    for table in (cell_means(pairs), cell_curves(pairs)):
        assert (table["gap_low"] > 0).all() and (table["gap_low"] <= table["gap"]).all()


@pytest.mark.parametrize(("panels", "count"), [(None, 1), (LOSS, 3), ([STEP, LOSS], 12), ("auto", 12)])
def test_every_cell_is_drawn(study, panels, count):
    figure = drawn(sw.plots.plot_curves, study, panels=panels)
    ends = sorted(line.get_ydata()[-1] for ax in figure.axes for line in ax.lines)
    assert len(figure.axes) == count and len(ends) == 24
    assert ends[:18] == pytest.approx(sorted(cell_means(study)["gap"].drop_nulls()))
    assert "24 runs that diverged" in words(figure)
    assert ("Lines of one colour differ" in words(figure)) == (panels is None)


def test_a_filter_is_named_and_a_rule_keeps_its_colour(study):
    def colours(sweep, **options):
        return {
            line.get_label().split(",")[0]: line.get_color()
            for line in drawn(sw.plots.plot_means, sweep, **options).axes[0].lines
        }

    both, alone = (
        colours(study, where={STEP: 0.1}),
        colours(study, where={STEP: 0.1, "rule": "lazy"}, colour=RULE),
    )
    other = sw.sweep(
        small({"steps": 2}), {RULE: [{"kind": "lazy", "every": 20}, "blind"], LOSS: [0, 1]}, workers=1
    )
    lazy = "lazy (every 20)"
    assert both["dsgd-gd"] != both[lazy] == alone[lazy] == colours(other)[lazy] and list(alone) == [lazy]
    assert "Only step size = 0.1." in words(drawn(sw.plots.plot_heat_map, study, where={STEP: 0.1}))


def test_curves_keep_their_axis_when_steps_vary_and_follow_a_grid_of_times():
    done = sw.sweep(small({"record.every": 2}), {"steps": [4, 8]}, workers=1)
    assert [line.get_xdata()[-1] for line in drawn(sw.plots.plot_curves, done).axes[0].lines] == [4, 8]
    assert cell_curves(done, against="time").filter(steps=8)["time"].to_list() == [0, 2, 4, 6, 8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "network.loss=0.5"], "Choose from 0, 0.2, 0.4"),
        (["--colour", "network.los"], "Did you mean 'network.loss'"),
        (["--metric", "dropped"], "plot means"),
        (["--kind", "heat-map", "--panels", "none"], "two varied keys"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(study, command, options, message):
    result = command("plot", study.path, "--out", "plot.png", *options)
    assert result.status == 2 and message in result.err


def test_a_csv_table_has_every_digit(study, command):
    assert (
        command("table", study.path, "--out", "t.csv", "--where", "loss=0,0.2", "--metric", "error").status
        == 0
    )
    assert pl.read_csv("t.csv").equals(cell_means(select(study, {LOSS: [0, 0.2]}), ["error"]))
    assert command("table", study.path, "--out", "t.csv").status == 0
    Path("mine.csv").write_text("a,b\n")
    assert [command("table", study.path, "--out", name).status for name in ("mine.csv", "t.xls")] == [2, 2]


def test_the_best_rule_of_each_condition_is_bold(study):
    lines = save_table(study, "t.md", best_over=STEP).read_text(encoding="utf-8").splitlines()
    cells = cell_means(select(study, best_over=STEP)).sort(LOSS, maintain_order=True)
    best = cells.select(pl.col("error") == pl.col("error").min().over(LOSS)).to_series()
    assert (
        lines[0] == "| loss | rule | step size | error |"
        and ["**" in line for line in lines[2:8]] == best.to_list()
    )


def test_names_stay_text_in_csv_markdown_and_a_notebook(awkward):
    rows = list(csv.reader(save_table(awkward, "t.csv").read_text(encoding="utf-8").splitlines()))
    assert not [cell for cell in itertools.chain(*rows) if cell.startswith("=")]
    html = (
        pytest.importorskip("markdown_it")
        .MarkdownIt()
        .enable("table")
        .render(save_table(awkward, "t.md").read_text(encoding="utf-8"))
    )
    for page in (html, awkward._repr_html_()):
        assert (
            "[a] &lt;b&gt;|*c*</td>" in page
            and "<i>" not in page
            and r"\input{x} 50% &amp; $a_b^c$ #~" in page
        )


def test_names_stay_text_in_latex(awkward):
    text = save_table(awkward, "t.tex", ["=100% <i>"]).read_text(encoding="utf-8")
    assert r"\textbackslash{}input\{x\} 50\% \& \$a\_b\textasciicircum{}c\$ \#\textasciitilde{} &" in text
    assert "\n{[}a{]} $<$b$>$" in text and r"R\&D \{" in text and r"$1{\times}10^{-5}$" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs}"])
def test_latex_tables_are_typeset(study, awkward, packages):
    save_table(awkward, "a.tex")
    save_table(study, "b.tex", best_over=STEP)
    Path("p.tex").write_text(
        rf"\documentclass{{article}}{packages}\begin{{document}}\input{{a}}\input{{b}}\end{{document}}"
    )
    assert (
        subprocess.run(["pdflatex", "-interaction=nonstopmode", "p.tex"], capture_output=True).returncode == 0
    )


def test_many_values_of_one_key_get_a_colour_scale():
    done = sw.sweep(small({"steps": 2}), {LOSS: np.linspace(0, 1, 15)}, workers=1)
    curves, scale = drawn(sw.plots.plot_curves, done).axes
    assert len({line.get_color() for line in curves.lines}) == 15 and scale.get_ylabel() == "loss"


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    chocos = [{"kind": "choco", "consensus_step": 0.3, "compress": {"kind": "top-k", "k": k}} for k in (1, 2)]
    scenario = small(
        {"steps": 50, "population.variance": 20, "population.mean": 10, "population.dimension": 2}
    )
    vary = {RULE: ["dsgd-gd", *chocos], STEP: [0.003, 0.01], LOSS: [0, 0.3]}
    goals = ["error<=2000", "consensus_error<=50"]
    return sw.sweep(scenario, vary, 6, tmp_path_factory.mktemp("rules"), goal=goals, workers=1)


def test_labels_are_short_and_can_be_set_and_a_long_note_is_only_the_caption(rules, command):
    options = {"where": {LOSS: 0.3}, "best_over": STEP}
    ax = sw.plots.plot_curves(rules, Figure().subplots(), **options)
    assert [text.get_text() for text in ax.get_legend().texts] == ["dsgd-gd", "choco (k 1)", "choco (k 2)"]
    assert "edge" in ax.caption and "95% intervals" in ax.caption and "edge" not in words(ax.figure)
    assert "choco (k 2)" in ax.caption and "{" not in ax.caption
    figure = drawn(sw.plots.plot_means, rules, best_over=STEP, labels={"choco (k 1)": "Top-1", LOSS: "p"})
    assert "Top-1" in words(figure) and figure.axes[0].get_xlabel() == "p"
    plot = ["plot", rules.path, "--out", "p.svg", "--best-over", STEP, "--band", "none", "--label"]
    assert "edge" in command(*plot, "choco (k 2)=Top (k=2)", "--json").json["caption"]
    assert "Top (k=2)" in Path("p.svg").read_text(encoding="utf-8")
    assert "Did you mean 'dsgd-gd'" in command(*plot, "dsgd=D").err


def test_a_band_is_an_interval_a_deviation_or_none(rules):
    cell = {RULE: "dsgd-gd", STEP: 0.01, LOSS: 0.3}
    gaps = rules.results.filter(**cell)["gap"]
    for band, half in (("interval", 2.5705818 * gaps.std() / 6**0.5), ("deviation", gaps.std())):
        ends = pytest.approx([gaps.mean() - half, gaps.mean() + half])
        means = drawn(sw.plots.plot_means, rules, where=cell, metric="gap", band=band).axes[0]
        assert means.collections[0].get_segments()[0][:, 1].tolist() == ends
        curves = drawn(sw.plots.plot_curves, rules, where=cell, metric="gap", band=band).axes[0]
        outline = curves.collections[0].get_paths()[0].vertices
        assert sorted(set(outline[outline[:, 0] == 50, 1])) == ends
    for plot in (sw.plots.plot_means, sw.plots.plot_curves):
        assert not drawn(plot, rules, where=cell, band="none").axes[0].collections


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_tables_with_any_letters_or_many_columns_fit_the_page(rules, study):
    def scored(sim, name, other):
        return {"ρ of the mixing matrix W": 1.234e-5}

    names = ["γ = 0.1, ε ≤ 1", "Łódź, Málaga, Kraków and Gdańsk", "東京", "W" * 30, "Ж ą 🙂"]
    vary = {"setup.name": names, "setup.other": ["a rather long name of a condition", "b"]}
    save_table(sw.sweep(small({"steps": 2, "name": "θ"}), vary, 2, setup=scored, workers=1), "a.tex")
    save_table(rules, "b.tex", best_over=STEP)
    save_table(study, "c.tex", ["gap", "error", "worst_gap", "consensus_error", "bits"])
    save_table(
        sw.sweep(small({"steps": 2}), {LOSS: np.linspace(0, 1, 50)}, 2, goal="gap<=1e4", workers=1), "d.tex"
    )
    inputs = "".join(rf"\input{{{name}}}\clearpage" for name in "abcd")
    Path("p.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{longtable}}\begin{{document}}{inputs}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "p.tex"], capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout and "too large" not in done.stdout
    assert r"$\gamma$ = 0.1" in Path("a.tex").read_text(encoding="utf-8")
