"""The paper's experiments in one call, and the page that sets its claims beside the measurements."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import polars as pl

from swaynet.engine.control.session import Progress
from swaynet.evaluation.cluster import Cluster
from swaynet.evaluation.workers import Workers
from swaynet.primitives.arguments import Folder, as_path
from swaynet.primitives.errors import InputError, suggest
from swaynet.records.answers import Answer, Block, TextTable
from swaynet.records.paths import require_folder, write_atomically
from swaynet.records.store import strict_json
from swaynet.records.summary import FORMAT_VERSION, Record, versions
from swaynet.reports.page import Callout, PageSection, check_page_path, write_page
from swaynet.scenarios.building.model import build
from swaynet.studies.paper.claims import DIFFERS, HOLDS, UNJUDGED
from swaynet.studies.paper.competition import competition
from swaynet.studies.paper.experiment import ExperimentResult, Reproduction
from swaynet.studies.paper.extensions import all_influence, b_connected
from swaynet.studies.paper.gaussian import gaussian
from swaynet.studies.paper.leaf import leaf
from swaynet.studies.paper.spam import spam, spam_scenario

# Each with the rough cost of its sweeps, so that the progress bar moves evenly.
EXPERIMENTS: dict[str, tuple[Callable[[Reproduction], ExperimentResult], tuple[int, ...]]] = {
    "gaussian": (gaussian, (6, 1, 75)),
    "spam": (spam, (29, 29)),
    "leaf": (leaf, (14, 12)),
    "b-connected": (b_connected, (8,)),
    "all-influence": (all_influence, (4, 2)),
    "competition": (competition, ()),
}
_MARKER = "reproduction.json"
_METHOD = (
    "The claims are from Li, Yau and Wai, Multi-agent Performative Prediction with Greedy Deployment and "
    "Consensus Seeking Agents (NeurIPS 2022). Each measurement has a 95% interval over seeds. A claim holds "
    "if the whole interval is in the range that it needs, and differs if none of it is. The ranges are ours."
)


class Claims(Answer, Record):
    """What `reproduce` found.

    Attributes:
        claims: for each `claim` its `experiment`, its `measure` with a 95% interval, the range that is
            `needed`, and the `verdict`.
        notes: what was left out.
        quick: whether the runs were short.
        page: the path of index.html.
    """

    def blocks(self) -> Iterator[Block]:
        yield _tally(claim.verdict for claim in self.claims)
        rows = [(claim.verdict, claim.experiment, claim.claim) for claim in self.claims]
        yield TextTable("", ("verdict", "experiment", "claim"), rows, prose=True)
        yield from self.notes
        yield f"The page is {self.page}"


def reproduce(
    experiment: str | None = None,
    out: Folder = "runs/reproduction",
    *,
    spambase: Folder | None = None,
    quick: bool = False,
    workers: int | None = None,
    cluster: Cluster = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Claims:
    """Runs one experiment, or all, and writes index.html, claims.csv, figures/ and sweeps/ into `out`.

    The same call again does only the runs that are missing.

    Args:
        experiment: "gaussian", "spam", "leaf", "b-connected", "all-influence" or "competition".
            By default all.
        out: the folder.
        spambase: the file spambase.data, which `spam` needs.
        quick: a fiftieth of the steps and three seeds, to see that it works.
        workers, cluster, force, progress: as for `sweep`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     done = reproduce("b-connected", folder, quick=True, workers=1)
    >>> done.claims[-1].claim, done.claims[-1].verdict
    ('A larger B leaves the agents further apart', 'holds')
    """
    folder = as_path(out, "out")
    reproduction = Reproduction(
        folder,
        quick,
        Workers(workers, cluster),
        force,
        None if spambase is None else as_path(spambase, "spambase"),
    )
    names, notes = _chosen(experiment, reproduction)
    require_folder(folder)
    if not force and not (folder / _MARKER).exists() and any(folder.glob("*")):
        raise InputError(
            f"`out`: {folder} is not empty. Give another folder, or `force=True` to write into it."
        )
    page = check_page_path(folder / "index.html", force=False, sources=())
    marker = {"format_version": FORMAT_VERSION, "versions": versions()}
    write_atomically(folder / _MARKER, strict_json(marker).encode())
    reproduction.progress = progress
    reproduction.sweep_costs = [cost for name in names for cost in EXPERIMENTS[name][1]]
    outcomes = {name: EXPERIMENTS[name][0](reproduction) for name in names}
    claims = [
        Record(
            experiment=name,
            claim=one.claim,
            measure=one.measure,
            needed=one.needed,
            **one.estimate._asdict(),
            verdict=one.verdict,
        )
        for name, outcome in outcomes.items()
        for one in outcome.claims
    ]
    write_atomically(folder / "claims.csv", pl.DataFrame(claims).write_csv().encode())
    write_page(page, "The paper's claims, measured", _sections(outcomes, notes))
    result = Claims(claims=claims, notes=notes, quick=quick, page=str(page))
    write_atomically(folder / _MARKER, strict_json(marker | result).encode())
    return result


def _chosen(experiment: str | None, reproduction: Reproduction) -> tuple[list[str], list[str]]:
    names = (
        list(EXPERIMENTS) if experiment is None or experiment.casefold() == "all" else [experiment.casefold()]
    )
    if names[0] not in EXPERIMENTS:
        raise InputError(f"There is no experiment {experiment!r}. {suggest(names[0], EXPERIMENTS)}")
    notes = []
    if reproduction.quick:
        notes.append("These are quick runs, too short to judge a claim about where the agents end up.")
    missing = (
        "it needs `spambase=FILE`, with spambase.data from https://archive.ics.uci.edu/dataset/94/spambase"
    )
    if "spam" in names and reproduction.spambase is not None:
        build(spam_scenario(reproduction))  # so that a bad file is refused before the other experiments
    elif names == ["spam"]:
        raise InputError(f"spam: {missing}")
    elif "spam" in names:
        names.remove("spam")
        notes.append(f"Skipped spam: {missing}")
    return names, notes


def _tally(verdicts: Iterable[str]) -> str:
    counts = Counter(verdicts)
    holding, differing, unjudged = (counts[verdict] for verdict in (HOLDS, DIFFERS, UNJUDGED))
    return f"Of {counts.total()} claims, {holding} hold, {differing} differ and {unjudged} {UNJUDGED}."


def _sections(outcomes: dict[str, ExperimentResult], notes: list[str]) -> list[PageSection]:
    claims = [(name, claim) for name, outcome in outcomes.items() for claim in outcome.claims]
    differences = [
        Callout(
            [f"We differ on {name}: “{claim.claim}”. We measure {claim.estimate} for the {claim.measure}."],
            "bad",
        )
        for name, claim in claims
        if claim.verdict == DIFFERS
    ]
    sections = [
        PageSection(
            "Verdict",
            [Callout([_tally(claim.verdict for _, claim in claims)]), *differences],
            [_METHOD, *notes],
        )
    ]
    for name, outcome in outcomes.items():
        rows = [
            (one.claim, one.verdict, one.measure, str(one.estimate), one.needed) for one in outcome.claims
        ]
        table = TextTable("", ("claim", "verdict", "measure", "measured", "needed"), rows, prose=True)
        sections.append(PageSection(name, lines=outcome.remarks, pictures=outcome.pictures, tables=[table]))
    return sections
