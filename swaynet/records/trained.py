"""A trained model, as a run stores it and as `Run.model` gives it back."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from swaynet.agents.populations.classifier import in_parts
from swaynet.agents.populations.drawn_rows import as_array
from swaynet.agents.populations.layers import Layers
from swaynet.agents.populations.predictor import Packing, Predictor, softmax
from swaynet.agents.populations.rows import Preparation
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.sheet import normalised
from swaynet.scenarios.populations.modules import torch_module

if TYPE_CHECKING:
    from swaynet.agents.populations.torch_module import TorchModule


class TrainedModel:
    """A trained classifier or task, from `Run.model`.

    A classifier takes rows as the run got them, and scales them itself. Of a task, call the `module`.

    Attributes:
        classes: a classifier's labels, in the order of the logits.
        parameters, buffers: arrays by name.

    >>> import numpy as np, swaynet as sw
    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> population = {"kind": "classifier", "data": (rows, np.where(rows[:, 0] > 0, "east", "west"))}
    >>> run = sw.run({"steps": 50, "population": population, "agents": {"count": 3, "step_size": 0.1}})
    >>> run.model().predict([[3, 0], [-3, 0]]).tolist()
    ['east', 'west']
    """

    def __init__(self, described: dict[str, Any], vectors: dict[str, Floats], module: object) -> None:
        theta, buffers = vectors["theta"].copy(), vectors.get("buffers", np.zeros(0)).copy()
        self.classes: list[str | float] = described.get("classes", [])
        self.parameters, self.buffers = (
            dict(zip(described[name], Packing(described[name]).views(vector), strict=True))
            for name, vector in (("parameters", theta), ("buffers", buffers))
        )
        self._described, self._theta, self._buffers, self._module = described, theta, buffers, module
        self._vectors, self._is_module = vectors, described.get("is_module", True)

    @property
    def module(self) -> Any:
        """A copy of your PyTorch module with these parameters, in evaluation mode. It takes scaled rows."""
        if not self._is_module:
            raise InputError("module: this run had no population.module. Use predict, or parameters.")
        return self._checked_module().trained(self._theta, self._buffers)

    def logits(self, rows: ArrayLike) -> np.ndarray:
        """Returns a number for each of the `rows` and each class. They may be an array or a data frame."""
        if not self.classes:
            raise InputError(
                "model: only a classifier has logits and classes. For a task, call model.module."
            )
        predictor, flat = self._predictor(), self._flat(rows)
        prepare = Preparation(
            self._described["input_type"], self._vectors["factor"], self._vectors.get("centre")
        )
        return in_parts(lambda part: predictor.logits(self._theta, self._buffers, prepare(part)), flat)

    def probabilities(self, rows: ArrayLike) -> np.ndarray:
        """Returns the probability of each class for each of the `rows`: the softmax of their logits."""
        return softmax(self.logits(rows))

    def predict(self, rows: ArrayLike) -> np.ndarray:
        """Returns the likeliest label for each of the `rows`."""
        return np.array(self.classes)[self.logits(rows).argmax(axis=1)]

    def __repr__(self) -> str:
        classes = f", {len(self.classes):,} classes" if self.classes else ""
        return f"<TrainedModel: {len(self._theta):,} parameters{classes}>"

    def _predictor(self) -> Predictor:
        if not self._is_module:
            weights = [array.shape for array in self.parameters.values()][::2]
            return Layers([weights[0][1], *(outputs for outputs, _ in weights)])
        module = self._checked_module()
        from swaynet.agents.populations.module_predictor import ModulePredictor

        return ModulePredictor(module, self._described["row_shape"])

    def _checked_module(self) -> "TorchModule":
        if self._module is None:
            raise InputError("module: a stored run holds no code. Give yours, as in run.model(module=Net()).")
        module = torch_module(self._module, self._theta.dtype, "module", casts_all=bool(self.classes))
        module.hold_buffers(self.buffers)
        for packing, arrays in ((module.parameters, self.parameters), (module.buffers, self.buffers)):
            shapes = [(name, array.shape) for name, array in arrays.items()]
            if list(packing.shapes.items()) != shapes:
                trained = first_few(f"{name} {shape}" for name, shape in shapes)
                raise InputError(
                    f"module: it is not of the kind that was trained, which had {trained}. Give that."
                )
        found = module.constants()
        stored = self._described.get("constants", found)  # before format 4 they were not noted
        if differing := [name for name in stored | found if stored.get(name) != found.get(name)]:
            raise InputError(
                f"module: {first_few(differing, 3)} had other values in the run, which holds only what is "
                "trained. Give the module with the frozen parameters and constant buffers that it had."
            )
        return module

    def _flat(self, rows: Any) -> np.ndarray:
        shape, columns = tuple(self._described["row_shape"]), self._described["columns"]
        try:
            is_frame = columns and (hasattr(rows, "columns") or isinstance(rows, dict))
            array = _features(rows, columns, self._described.get("places")) if is_frame else as_array(rows)
            flat = array.reshape(len(array), -1)
            is_finite = np.isfinite(flat).all(axis=1)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"rows: {error}. Give rows of numbers, or a data frame like the run's."
            ) from None
        if flat.shape[1] != np.prod(shape):
            raise InputError(f"rows: got the shape {array.shape}. Give rows of the shape {shape}.")
        if not is_finite.all():
            raise InputError(f"rows: row {is_finite.argmin()} has a number that is not finite. Fill it in.")
        return flat


def _features(frame: Any, columns: list[Any], places: list[int] | None) -> np.ndarray:
    """Returns a frame's features: by their names, or by their places if the run's table had no header."""
    given = list(getattr(frame, "columns", frame))
    if all(name for name, _ in columns):
        by_text = {str(name): name for name in given}
        for name in (name for name, _ in columns if name not in by_text):
            raise ValueError(f"there is no column {name!r}")
        given = [by_text[name] for name, _ in columns]
    elif places and len(given) == places[0]:
        given = [given[place] for place in places[1:]]
    elif len(given) != len(columns):
        raise ValueError(f"it has {len(given)} columns, and the run's table had {len(columns)} of features")
    return np.column_stack([_encoded(frame[name], one[1]) for name, one in zip(given, columns, strict=True)])


def _encoded(column: Any, categories: list[str] | None) -> np.ndarray:
    """Returns a column as features. A category that the run never saw is none of its own."""
    if categories is None:
        return np.asarray(column, float)
    cells = [normalised("" if cell is None else str(cell).strip()) for cell in column]
    return np.equal.outer(np.array(cells, object), list(map(normalised, categories))).astype(float)
