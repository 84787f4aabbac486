"""The `classifier` population: its examples, its model and its rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from swaynet.agents.populations.base import Population
from swaynet.agents.populations.classifier import Classifier
from swaynet.agents.populations.drawn_rows import SCORING_KEY, flat_rows
from swaynet.agents.populations.layers import Layers
from swaynet.agents.populations.predictor import Predictor
from swaynet.agents.populations.rows import ClassRows, Preparation
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.users_lines import in_words, raised_at
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.populations.base import Plan
from swaynet.scenarios.populations.modules import HIDDEN_STATE, BufferChoice, has_embedding, torch_module
from swaynet.scenarios.populations.rows.array_examples import read_array_examples
from swaynet.scenarios.populations.rows.examples import Examples, any_classes, find_class, read_examples
from swaynet.scenarios.populations.rows.keys import FromFiles
from swaynet.scenarios.populations.rows.splits import Split, split_examples
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import Count, Number, Positive, either

if TYPE_CHECKING:
    from swaynet.agents.populations.module_predictor import ModulePredictor

_ROWS_REHEARSED = 3
_LARGEST_UNSCALED = 127
_NUMBERS_AT_ONCE = 1 << 22


class ClassifierSection(FromFiles):
    """Softmax regression, ReLU layers or a PyTorch module, trained on rows of any number of classes."""

    usual_initial = "model"
    code_keys = ("module",)

    kind: Literal["classifier"]
    """Rows of any number of classes, under the cross-entropy of a model."""
    scale: Positive = 1.0
    """What the features are multiplied by, after `standardize`."""
    hidden: Annotated[list[int], either("a list of widths, such as [128]", listed=list[Count])] = Field(
        default_factory=list
    )
    """The widths of the ReLU layers, without which the model is softmax regression."""
    module: Any = None
    """From Python, a `torch.nn.Module` that gives logits, in place of `hidden`."""
    buffers: BufferChoice | None = None
    """Whether a module's buffers are `shared` through messages, as by default, or stay `local`."""
    favoured: Annotated[float | str, either("a class's label", number=Number, text=str)] | None = None
    """The label of the class towards which rows react: by default the last."""
    precision: Literal[32, 64] = 32
    """The bits of each number in decisions, in a rule's vectors and in messages."""

    @property
    def dtype(self) -> DTypeLike:
        return np.float32 if self.precision == 32 else np.float64

    def examples(self, inputs: Inputs) -> Examples:
        if self.file is None:
            raise InputError(
                "population.file: a classifier needs rows. Give a table, or an IDX, .npy or .npz file. "
                "From Python, give population.data."
            )
        if self.test_labels is not None and self.test_file is None:
            raise InputError(
                "population.test_labels: there is no population.test_file. Give both, or neither."
            )
        examples = read_array_examples(self, inputs) or read_examples(
            self, inputs, partial(any_classes, self, inputs)
        )
        classes, rows = len(examples.classes), len(examples.labels)
        if classes < 2 or classes > max(rows / 2, 20):
            raise InputError(
                f"population.label{'s' if self.labels else ''}: the {rows:,} rows have the "
                f"{'one label' if classes < 2 else f'{classes:,} labels'} {first_few(examples.classes)}. "
                "Give labels that sort the rows into two or more classes."
            )
        return examples

    def plan(self, seed: int, agents: AgentsSection, inputs: Inputs) -> Plan:
        predictor, examples = _predictor(self, self.examples(inputs), inputs.notes)

        def build(graph: Graph) -> Classifier:
            split = split_examples(self, examples, graph.names, seed, inputs.notes, by_class=True)
            inputs.warnings += [HIDDEN_STATE] if predictor.remembers and graph.count > 1 else []
            return _classifier(self, examples, predictor, split, seed, inputs.warnings)

        return Plan(
            predictor.parameters.size,
            build,
            self.precision,
            size_key="population.hidden" if self.module is None else "population.module",
            sample_size=examples.features.shape[1],
            agent_names=examples.group_names,
            agent_count=None if examples.owners is None else int(examples.owners.max()) + 1,
        )

    def has_test_rows(self, population: Population) -> bool:
        return isinstance(population, Classifier) and len(population.rows.test_labels) > 0


def _predictor(
    section: ClassifierSection, examples: Examples, notes: list[str]
) -> tuple[Predictor, Examples]:
    """Returns the model, and the examples with a class for each of its logits."""
    if section.module is None:
        return Layers([examples.features.shape[1], *section.hidden, len(examples.classes)]), examples
    if section.hidden:
        notes.append("population.module takes the place of population.hidden.")
    predictor = module_predictor(section.module, examples.row_shape, section.dtype, "population.module")
    rows, classes = np.resize(np.arange(len(examples.labels)), _ROWS_REHEARSED), examples.classes
    inputs = np.nan_to_num(Preparation(_input_type(section, examples))(flat_rows(examples.features, rows)))
    shape, wanted = (len(rows), *examples.row_shape), (len(rows), len(classes))
    try:
        output = predictor.rehearse(inputs)
    except InputError:
        raise
    except Exception as error:  # the user's code
        raise InputError(
            f"population.module: it fails on a batch of shape {shape}{raised_at(error)}, with "
            f"{in_words(error)}. Make it take that shape, as with a first layer nn.Flatten() or "
            "nn.Unflatten(…)."
        ) from None
    width = output.shape[1] if isinstance(output, np.ndarray) and output.ndim == 2 else 0
    if width > len(classes) and set(classes) <= set(range(width)):  # as in PyTorch, a label names its logit
        notes.append(f"The module has {width:,} logits, of which the labels name {len(classes):,}.")
        labels, wanted = np.array(classes, np.int64)[examples.labels], (len(rows), width)
        examples = replace(examples, labels=labels, classes=list(range(width)))
    if not isinstance(output, np.ndarray) or output.shape != wanted:
        given = (
            f"the shape {output.shape}" if isinstance(output, np.ndarray) else f"a {type(output).__name__}"
        )
        raise InputError(
            f"population.module: for {len(rows)} rows it returns {given}. Return one tensor of shape "
            f"{wanted}, with a logit for each of the classes {first_few(classes, 12)}."
        )
    if (output >= 0).all() and np.allclose(output.sum(axis=1), 1):
        raise InputError("population.module: it returns probabilities. Return logits: leave out the softmax.")
    return predictor, examples


def module_predictor(
    module: Any, row_shape: tuple[int, ...], dtype: DTypeLike, key: str
) -> "ModulePredictor":
    checked = torch_module(module, dtype, key, casts_all=True)
    from swaynet.agents.populations.module_predictor import ModulePredictor

    return ModulePredictor(checked, row_shape)


def _classifier(
    section: ClassifierSection,
    examples: Examples,
    predictor: Predictor,
    split: Split,
    seed: int,
    warnings: list[str],
) -> Classifier:
    features, labels, classes = examples.features, examples.labels, examples.classes
    if examples.columns is not None:
        features = examples.filled(split.train)[0]
    rows = ClassRows(
        features[split.train],
        labels[split.train],
        split.start,
        split.stop,
        split.weights(section.weighting),
        features[split.test],
        labels[split.test],
        classes,
    )
    scored = "validation" if section.validation_fraction else "test"
    for kind, held in (("training", rows.labels), (scored, rows.test_labels)):
        if len(held) and len(lacking := np.setdiff1d(labels, held)):
            warnings.append(
                f"The {kind} rows hold no row of class {first_few(classes[label] for label in lacking)}. "
                "Give more rows of each class, or see that both files spell the labels alike."
            )
    are_bytes = features.dtype == np.uint8 and section.scale == 1 and not section.standardize
    if (
        are_bytes
        and section.module is None
        and max(part.max() for part in _parts(features)) > _LARGEST_UNSCALED
    ):
        warnings.append(
            "The features are bytes of up to 255, unscaled. For pixels, set population.scale = 0.00392157."
        )
    centre, spread = _moments(rows.features) if section.standardize else (None, 1.0)
    favoured = (
        labels.max()
        if section.favoured is None
        else find_class(section.favoured, classes, "population.favoured")
    )
    return Classifier(
        rows,
        predictor,
        Preparation(_input_type(section, examples), section.scale / spread, centre),
        direction=examples.direction(section.response),
        favoured=favoured,
        ridge=section.ridge,
        dtype=section.dtype,
        seed=seed,
        buffers_travel=section.buffers != "local",
        form={"row_shape": examples.row_shape, "columns": examples.columns}
        | ({"places": examples.places} if examples.places else {}),
    )


def _input_type(section: ClassifierSection, examples: Examples) -> DTypeLike:
    are_indices = has_embedding(section.module) and examples.features.dtype.kind in "iu"
    return np.int64 if are_indices and section.scale == 1 and not section.standardize else section.dtype


def _moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each feature's mean and deviation, which is infinite if it is constant. Bytes go in parts."""
    is_array = isinstance(features, np.ndarray)
    sums = (
        [features.sum(axis=0, dtype=float)]
        if is_array
        else (one.sum(axis=0, dtype=float) for one in _parts(features))
    )
    mean, squares = sum(sums, np.zeros(1)) / len(features), np.zeros(1)
    least, greatest = np.full(1, np.inf), np.full(1, -np.inf)
    for part in _parts(features):
        squares = squares + np.square(part - mean).sum(axis=0)
        least, greatest = np.minimum(least, part.min(axis=0)), np.maximum(greatest, part.max(axis=0))
    return mean, np.where(least == greatest, np.inf, np.sqrt(squares / len(features)))


def _parts(features: np.ndarray) -> Iterator[np.ndarray]:
    count = min(len(features) * features.shape[1] // _NUMBERS_AT_ONCE + 1, len(features))
    for rows in np.array_split(np.arange(len(features)), count):
        yield flat_rows(features, rows, SCORING_KEY + int(rows[0]))
