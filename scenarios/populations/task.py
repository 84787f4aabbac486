"""The `task` population: its keys, and its rows as they are dealt to the agents."""

from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import numpy as np

from swaynet.agents.populations.base import Population
from swaynet.agents.populations.drawn_rows import DrawnRows, as_array
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import refusal
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_TASK_ROWS, refuse_above
from swaynet.primitives.structs import Floats, Ints
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.populations.base import Plan, PopulationSection, UsersData
from swaynet.scenarios.populations.modules import (
    HIDDEN_STATE,
    BufferChoice,
    given_code,
    require_torch,
    torch_module,
)
from swaynet.scenarios.populations.rows.examples import Examples
from swaynet.scenarios.populations.rows.keys import Dirichlet, FewClasses
from swaynet.scenarios.populations.rows.splits import Split, dealt, split_examples
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import Fraction, Index, either, word

if TYPE_CHECKING:
    from swaynet.agents.populations.task_rows import Rows

_FORMS = "anything with a length and items, such as a Dataset, or a tuple of arrays"


class TaskSection(PopulationSection):
    """Any PyTorch module, loss and data set. It is given from Python."""

    usual_initial = "model"
    data_keys = ("data", "test_data", "labels")
    code_keys = ("module", "loss", "scores", "react", "collate", *data_keys)

    kind: Literal["task"]
    """A module that is trained under a loss of your own."""
    module: Any
    """A `torch.nn.Module`, whatever it takes and gives."""
    loss: Any
    """A function `loss(module, batch)` that returns the batch's mean loss."""
    scores: Any = None
    """A function `scores(module, batch)` that returns a dict of the batch's means, which become metrics."""
    react: Any = None
    """A function `react(module, batch, gain)` that returns the batch once its rows have reacted."""
    data: Any
    """Anything with a length and items, a tuple of arrays, or a list with one of those for each agent."""
    test_data: Any = None
    """The test rows: anything with a length and items, or a tuple of arrays."""
    collate: Any = None
    """A function that makes a batch from a list of items: by default PyTorch's."""
    labels: Any = None
    """A class for each row of `data`, for the partitions `{dirichlet}` and `{classes}`."""
    partition: Annotated[
        str | Dirichlet | FewClasses,
        either(
            '"even", "pooled", "contiguous", {dirichlet = α} or {classes = k}',
            text=Annotated[str, word("even", "pooled", "contiguous")],
            keyed={"dirichlet": Dirichlet, "classes": FewClasses},
        ),
    ] = "even"
    """How rows are dealt: `even` shares, `pooled` for all, `contiguous` stretches, or by `labels`."""
    test_fraction: Fraction = 0.0
    """Without `test_data`, the share of the rows that is held out for testing, at random."""
    validation_fraction: Fraction | None = None
    """The share of the training rows that is held out, and scored in place of the test rows."""
    split_seed: Index | None = None
    """The seed for the test rows and the partition alone: by default the scenario's."""
    weighting: Annotated[str, word("agents", "rows")] = "agents"
    """Whether all `agents` count alike, or all `rows` do."""
    buffers: BufferChoice | None = None
    """Whether the module's buffers are `shared` through messages, as by default, or stay `local`."""
    precision: Literal[32, 64] | None = None
    """The bits of each number in decisions and messages: by default 64 if the module has them, else 32."""

    def plan(self, seed: int, agents: AgentsSection, inputs: Inputs) -> Plan:
        require_torch("population.module")
        for name in self.code_keys:
            value = given_code(getattr(self, name), f"population.{name}")
            if name in ("loss", "scores", "react", "collate") and not (value is None or callable(value)):
                raise refusal(value, f"population.{name}", "a function")
        if type(self.loss).__module__.startswith("torch.nn"):
            raise InputError(
                f"population.loss: got {self.loss}, which takes an output and a target. Give a function such "
                "as lambda module, batch: criterion(module(batch[0]), batch[1])."
            )
        from swaynet.agents.populations.task import Task, TaskCode
        from swaynet.agents.populations.task_rows import TaskRows

        precision = _precision(self, inputs.notes)
        module = torch_module(self.module, f"float{precision}", "population.module", casts_all=False)

        def build(graph: Graph) -> Task:
            data = _given(self.data, "population.data", graph.count)
            test = self.test_data and _given(self.test_data, "population.test_data", len(data.parts), True)
            if data.is_dealt:
                inputs.notes.append(
                    f"population.data: each of its {graph.count:,} entries is one agent's data."
                )
            split = _split(self, data, test is not None, graph.names, seed, inputs.notes)
            test = None if self.validation_fraction else test
            tested = split.test if test is None else np.arange(test.sizes.sum())
            rows = TaskRows(
                _rows(self, data, split.train, precision),
                _rows(self, test or data, tested, precision),
                split.start,
                split.stop,
                split.weights(self.weighting),
            )
            code = TaskCode(self.loss, self.scores, self.react)
            task = Task(module, code, rows, agents.batch, self.buffers != "local")
            inputs.warnings += [HIDDEN_STATE] if task.remembers and graph.count > 1 else []
            return task

        count = len(self.data.value) if _is_dealt(self.data.value, None) else None
        size, filled_in = module.parameters.size, {"precision": precision}
        return Plan(size, build, precision, "population.module", 1, agent_count=count, filled_in=filled_in)

    def has_test_rows(self, population: Population) -> bool:
        return bool(self.test_data or self.test_fraction)

    def warnings(self, population: Population, gains: Floats) -> list[str]:
        population.rehearse_reaction(gains)  # type: ignore[attr-defined]
        is_idle = self.react is not None and not gains.any()
        return ["population.react is not called while population.sensitivity is 0."] if is_idle else []


def _precision(section: TaskSection, notes: list[str]) -> int:
    """Also refuses a module that is not on the CPU, whose loss would look for its rows elsewhere."""
    import torch

    if not isinstance(module := section.module, torch.nn.Module):
        return 32  # it is refused when it is copied
    for name, tensor in chain(module.named_parameters(), module.named_buffers()):
        if tensor.device.type != "cpu":
            raise InputError(
                f"population.module: {name} is on the device {tensor.device}, and agents train on the CPU. "
                "Give module.cpu(), and keep the batch there too."
            )
    types = {str(one.dtype).removeprefix("torch.") for one in module.parameters() if one.is_floating_point()}
    precision = section.precision or (64 if "float64" in types else 32)
    if others := types - {f"float{precision}"}:
        notes.append(f"The module's {first_few(sorted(others))} numbers are trained as float{precision}.")
    return precision


class _Given(NamedTuple):
    """Data sets, or tuples of arrays, that lie one after another: one for each agent if `is_dealt`."""

    parts: list[Any]
    sizes: Ints
    is_dealt: bool
    key: str


def _given(held: UsersData, key: str, count: int, is_test: bool = False) -> _Given:
    """Reads data for `count` agents. Test data are all agents' alike, so their parts are joined."""
    data = held.value
    is_dealt = _is_dealt(data, count) and not (is_test and isinstance(data[0], tuple) and len(data) != count)
    if isinstance(data, list) and 0 < len(data) < count and not is_dealt and hasattr(data[0], "shape"):
        raise InputError(
            f"{key}: the list has {len(data)} rows. If those are features and targets, give a tuple."
        )
    parts = [_checked(part, key) for part in (data if is_dealt else [data])]
    sizes = np.array([len(part[0] if isinstance(part, tuple) else part) for part in parts])
    if not sizes.all():
        raise InputError(f"{key}: {f'entry {sizes.argmin()}' if is_dealt else 'it'} has no rows. Give some.")
    refuse_above(MAX_TASK_ROWS, sizes.sum(dtype=float), key, "rows", "Give a part of them.")
    return _Given(parts, sizes, is_dealt, key)


def _is_dealt(data: Any, count: int | None) -> bool:
    """Tells whether it is a list of agents' data, and not of rows.

    An array or a list may be either, and is an agent's if there is one for each.
    """
    entry = data[0] if isinstance(data, list) and data else None
    if isinstance(entry, tuple):
        shapes: list[Any] = [getattr(one, "shape", ()) for one in entry]
        return all(shapes) and len({shape[0] for shape in shapes}) == 1
    if isinstance(entry, Mapping | str | bytes) or not (
        hasattr(entry, "__len__") and hasattr(entry, "__getitem__")
    ):
        return False
    if isinstance(entry, list) or hasattr(entry, "dtype"):
        return len(data) == count and getattr(entry, "ndim", 1) > 0
    return True


def _checked(part: Any, key: str) -> Any:
    if hasattr(part, "dataset") and hasattr(part, "batch_size"):
        raise InputError(f"{key}: got a DataLoader. Give its .dataset, and its batch size as agents.batch.")
    if hasattr(part, "iloc") or hasattr(part, "schema") or isinstance(part, Mapping):
        raise InputError(f"{key}: a {type(part).__name__} has columns by name. Give a tuple of their arrays.")
    if not isinstance(part, tuple):
        if not (hasattr(part, "__len__") and hasattr(part, "__getitem__")):
            raise refusal(part, key, _FORMS)
        return part
    try:
        arrays = tuple(map(as_array, part))
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{key}: the tuple holds something that is no array. Give {_FORMS}.") from None
    if len({array.shape[:1] for array in arrays}) != 1 or not arrays[0].ndim:
        shapes = first_few(str(array.shape) for array in arrays)
        raise InputError(f"{key}: the arrays have the shapes {shapes}. Give each the same number of rows.")
    return arrays


def _split(
    section: TaskSection, data: _Given, has_test: bool, names: list[str], seed: int, notes: list[str]
) -> Split:
    count, is_uneven = int(data.sizes.sum()), not isinstance(section.partition, str)
    if has_test and section.test_fraction:
        raise InputError(
            "population.test_fraction: there is population.test_data already. Remove one of them."
        )
    if data.is_dealt and len(data.parts) != len(names):
        raise InputError(
            f"population.data: it has data for {len(data.parts):,} agents, and there are {len(names):,}. "
            "Give an entry for each. If its entries are rows, give them as a Dataset or a tuple of arrays."
        )
    if data.is_dealt and section.partition == "contiguous":
        raise InputError("population.partition: the data already give each agent its rows. Remove this key.")
    if is_uneven and section.labels is None:
        raise InputError("population.labels: this partition deals by class. Give a class for each row.")
    given = np.zeros(count, np.int8) if section.labels is None else as_array(section.labels.value)
    if given.shape != (count,):
        raise InputError(
            f"population.labels: they have the shape {given.shape}. Give one for each of the {count:,} rows."
        )
    classes, labels = (
        (np.zeros(1), given) if section.labels is None else np.unique(given, return_inverse=True)
    )
    owners = np.repeat(np.arange(len(data.sizes)), data.sizes) if data.is_dealt else None
    examples = Examples(np.zeros((0, 0)), labels, np.zeros(0), classes=classes.tolist(), owners=owners)
    split = split_examples(section, examples, names, seed, notes, by_class=section.labels is not None)
    if section.partition != "contiguous":
        return split
    train = np.sort(split.train)
    return dealt(train, split.test, np.arange(len(train)) * len(names) // len(train), names)


def _rows(section: TaskSection, data: _Given, chosen: Ints, precision: int) -> "Rows":
    import torch

    from swaynet.agents.populations.task_rows import ArrayRows, ItemRows

    parts = data.parts
    is_bare = all(isinstance(part, np.ndarray | torch.Tensor) for part in parts) and section.collate is None
    if is_bare and all(str(part.dtype).removeprefix("torch.").startswith("float") for part in parts):
        parts = [(as_array(part),) for part in parts]
    if all(isinstance(part, tuple) for part in parts) and section.collate is None:
        try:
            arrays = (
                parts[0] if len(parts) == 1 else [np.concatenate(one) for one in zip(*parts, strict=True)]
            )
            [torch.from_numpy(array[:1].copy()) for array in arrays]
        except (TypeError, ValueError):
            raise InputError(
                f"{data.key}: the arrays do not make tensors. Give numbers, in rows of one shape for all "
                "agents, or give population.collate."
            ) from None
        return ArrayRows(arrays, chosen, getattr(torch, f"float{precision}"), is_bare)
    datasets = [_Zipped(part) if isinstance(part, tuple) else part for part in parts]
    return ItemRows(DrawnRows(datasets, data.key)[chosen], section.collate)


class _Zipped:
    def __init__(self, arrays: tuple[np.ndarray, ...]) -> None:
        self._arrays = arrays

    def __len__(self) -> int:
        return len(self._arrays[0])

    def __getitem__(self, row: int) -> tuple[Any, ...]:
        return tuple(array[row] for array in self._arrays)
