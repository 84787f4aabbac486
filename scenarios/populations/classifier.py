"""The `classifier` population: its examples, its model and its rows."""

import importlib.util
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from swaynet.agents.populations.classifier import Classifier
from swaynet.agents.populations.layers import Layers
from swaynet.agents.populations.predictor import Predictor
from swaynet.agents.populations.rows import ClassRows, Preparation
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError, brief, first_few
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.populations.base import Plan
from swaynet.scenarios.populations.rows.array_examples import read_array_examples
from swaynet.scenarios.populations.rows.examples import Examples, any_classes, find_class, read_examples
from swaynet.scenarios.populations.rows.keys import FromFiles
from swaynet.scenarios.populations.rows.splits import Split, split_examples
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import Count, Number, Positive, either

if TYPE_CHECKING:
    from swaynet.agents.populations.torch_module import TorchModule

_ROWS_REHEARSED = 3
_LARGEST_UNSCALED = 127
_NUMBERS_AT_ONCE = 1 << 22


class ClassifierSection(FromFiles):
    """Softmax regression, ReLU layers or a PyTorch module, trained on rows of any number of classes."""

    usual_initial = "model"
    code_key = "module"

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
        examples = self.examples(inputs)
        predictor = _predictor(self, examples, inputs.notes)

        def build(graph: Graph) -> Classifier:
            split = split_examples(self, examples, graph.names, seed, inputs.notes, by_class=True)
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


def _predictor(section: ClassifierSection, examples: Examples, notes: list[str]) -> Predictor:
    if section.module is None:
        return Layers([examples.features.shape[1], *section.hidden, len(examples.classes)])
    if section.hidden:
        notes.append("population.module takes the place of population.hidden.")
    predictor = torch_predictor(section.module, examples.row_shape, section.dtype, "population.module")
    rows = np.resize(np.arange(len(examples.labels)), _ROWS_REHEARSED)
    inputs = np.nan_to_num(Preparation(_input_type(section, examples, predictor))(examples.features[rows]))
    shape, wanted = (len(rows), *examples.row_shape), (len(rows), len(examples.classes))
    try:
        output = predictor.rehearse(inputs)
    except Exception as error:  # the user's code
        raise InputError(
            f"population.module: it fails on a batch of shape {shape}, with {_in_words(error)}. Make it "
            "take that shape, as with a first layer nn.Flatten() or nn.Unflatten(…)."
        ) from None
    if not isinstance(output, np.ndarray) or output.shape != wanted:
        given = (
            f"the shape {output.shape}" if isinstance(output, np.ndarray) else f"a {type(output).__name__}"
        )
        raise InputError(
            f"population.module: for {len(rows)} rows it returns {given}. Return one tensor of shape "
            f"{wanted}, with a logit for each of the classes {first_few(examples.classes, 12)}."
        )
    if (output >= 0).all() and np.allclose(output.sum(axis=1), 1):
        raise InputError("population.module: it returns probabilities. Return logits: leave out the softmax.")
    return predictor


def torch_predictor(module: Any, row_shape: tuple[int, ...], dtype: DTypeLike, key: str) -> "TorchModule":
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            f"{key}: a module needs PyTorch, which is not installed. Run `pip install 'swaynet[torch]'`, "
            "or use population.hidden."
        )
    if isinstance(module, str):
        raise InputError(
            f"{key}: this scenario names {brief(module)}, and swaynet never imports code from a scenario. "
            "From Python, set it to a torch.nn.Module, or hand a stored run its scenario=."
        )
    import torch

    from swaynet.agents.populations.torch_module import TorchModule

    if not isinstance(module, torch.nn.Module):
        raise InputError(f"{key}: got {brief(module)}. Give an instance of torch.nn.Module.")
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise InputError(f"{key}: its lazy layers have no shapes yet. Call it once on a batch first.")
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"{key}: it has no parameter to train. Give it some, with requires_grad.")
    try:
        return TorchModule(module, row_shape, dtype)
    except (RuntimeError, TypeError) as error:
        raise InputError(
            f"{key}: it cannot be copied, with {_in_words(error)}. Let copy.deepcopy work on it."
        ) from None


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")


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
    for kind, held in (("training", rows.labels), ("test", rows.test_labels)):
        if len(held) and len(lacking := np.setdiff1d(np.arange(len(classes)), held)):
            warnings.append(
                f"The {kind} rows hold no row of class {first_few(classes[label] for label in lacking)}. "
                "Give more rows of each class, or see that both files spell the labels alike."
            )
    are_bytes = features.dtype == np.uint8 and section.scale == 1 and not section.standardize
    if are_bytes and section.module is None and features.max() > _LARGEST_UNSCALED:
        warnings.append(
            "The features are bytes of up to 255, unscaled. For pixels, set population.scale = 0.00392157."
        )
    centre, spread = _moments(rows.features) if section.standardize else (None, 1.0)
    favoured = (
        -1 if section.favoured is None else find_class(section.favoured, classes, "population.favoured")
    )
    return Classifier(
        rows,
        predictor,
        Preparation(_input_type(section, examples, predictor), section.scale / spread, centre),
        direction=examples.direction(section.response),
        favoured=favoured,
        ridge=section.ridge,
        dtype=section.dtype,
        seed=seed,
        form={"row_shape": examples.row_shape, "columns": examples.columns}
        | ({"places": examples.places} if examples.places else {}),
    )


def _input_type(section: ClassifierSection, examples: Examples, predictor: Predictor) -> DTypeLike:
    are_indices = predictor.takes_indices and examples.features.dtype.kind in "iu"
    return np.int64 if are_indices and section.scale == 1 and not section.standardize else section.dtype


def _moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each feature's mean and deviation, which is infinite if it is constant. Bytes go in parts."""
    mean = features.mean(axis=0, dtype=float)
    parts = np.array_split(features, features.size // _NUMBERS_AT_ONCE + 1)
    deviation = np.sqrt(sum(np.square(part - mean).sum(axis=0) for part in parts) / len(features))
    return mean, np.where(features.max(axis=0) == features.min(axis=0), np.inf, deviation)
