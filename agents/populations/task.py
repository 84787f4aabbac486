"""Any PyTorch task: a module, a loss, scores, and rows that may react."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch

from swaynet.agents.populations.base import StoredFacts
from swaynet.agents.populations.batches import Batch, BatchResult
from swaynet.agents.populations.drawn_rows import SCORING_KEY
from swaynet.agents.populations.on_rows import ModelOnRows
from swaynet.agents.populations.task_rows import Rows, TaskRows
from swaynet.agents.populations.task_scores import LOSS, TaskScorer
from swaynet.agents.populations.torch_module import TorchModule
from swaynet.primitives.errors import InputError, brief
from swaynet.primitives.global_chance import repeated
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.users_lines import blaming, defined_at

_REACTING = 0xAC7  # sets the draws of `react` apart from those of the loss


class TaskCode(NamedTuple):
    """The user's functions."""

    loss: Callable[[Any, Any], Any]
    scores: Callable[[Any, Any], Any] | None
    react: Callable[[Any, Any, float], Any] | None


class Task(ModelOnRows):
    """With the gain e and the shift s, a batch reacts to the module that holds the decision s / e."""

    rows: TaskRows

    def __init__(
        self, module: TorchModule, code: TaskCode, rows: TaskRows, batch: int, buffers_travel: bool
    ) -> None:
        self.rows, self._module, self._code = rows, module, code
        self.name, self.dimension = module.name, module.parameters.size
        self._scores_with_gradients = False
        some = np.resize(np.arange(len(rows.train)), batch)
        with self.on_one_thread():
            module.rehearse(self._rehearsal(some))
            self.initial, self.buffers = module.first_decision(), module.first_buffers(buffers_travel)
            self.remembers = module.remembers
            self._rehearse_scoring(some)

    @property
    def thread_safe(self) -> bool:  # type: ignore[override]
        return self._module.overlaps

    def _rehearsal(self, rows: Ints) -> Callable[[Any], torch.Tensor]:
        batches = [self.rows.train.batch(rows, key) for key in range(2)]
        return lambda module: self._loss(module, batches.pop(), needs_gradient=True)

    def _rehearse_scoring(self, rows: Ints) -> None:
        """Lets a loss that takes gradients itself, as in its inputs, have them when it is only scored."""
        start = self.initial, self.buffers.first, 0.0
        try:
            self.means(*start, self.rows.train, rows)
        except InputError:
            self._scores_with_gradients = True
            self.means(*start, self.rows.train, rows)
        if len(self.rows.test):
            self.means(*start, self.rows.test, np.resize(np.arange(len(self.rows.test)), len(rows)))

    def rehearse_reaction(self, gains: Floats) -> None:
        if gains.any():
            some = np.resize(np.arange(len(self.rows.train)), 2)
            with self.on_one_thread():
                self.means(
                    self.initial, self.buffers.first, float(gains[gains != 0][0]), self.rows.train, some
                )

    def fetch(self, batch: Batch) -> Any:
        return self.rows.train.batch(self.drawn(batch), batch.key)

    @repeated
    def evaluate(self, batch: Batch, theta: Floats, out: Floats | None) -> BatchResult:
        rows, buffers = self.fetch(batch) if batch.rows is None else batch.rows, batch.buffers.copy()
        if batch.gain:
            rows = self._reacted(batch.shift / batch.gain, buffers, batch.gain, rows, batch.key)

        def loss(module: Any) -> torch.Tensor:
            with torch.set_grad_enabled(out is not None or self._scores_with_gradients):
                return self._loss(module, rows, needs_gradient=out is not None)

        value = self._module.train(theta, buffers, batch.key, loss, out)
        if (weight := float(self.rows.weights[batch.agent])) != 1 and out is not None:
            out *= weight
        return BatchResult(weight * value, buffers)

    @repeated
    def means(
        self, theta: Floats, buffers: Floats, gain: float, source: Rows, rows: Ints
    ) -> dict[str, float]:
        """Returns the loss and the user's scores on these rows, once they have reacted to `theta`."""
        key = SCORING_KEY + int(rows[0])  # so that batches do not share their draws

        def mean(function: Callable[[Any, Any], Any]) -> Any:
            batch = source.batch(rows, key)  # anew for each, since a function may change its batch
            batch = self._reacted(theta, buffers, gain, batch, key) if gain else batch
            with torch.set_grad_enabled(self._scores_with_gradients):
                return self._module.apply(theta, buffers, key, lambda module: function(module, batch))

        return {LOSS: mean(self._loss).item(), **(mean(self._scores) if self._code.scores else {})}

    def _reacted(self, deployed: Floats, buffers: Floats, gain: float, batch: Any, key: int) -> Any:
        react = self._code.react
        if react is None:
            raise InputError(
                "population.sensitivity: a task's rows react only through population.react. Give that "
                "function, or set the sensitivity to 0."
            )

        def work(module: Any) -> Any:
            with blaming("population.react", "it", react), torch.enable_grad():
                return react(module, batch, gain)

        reacted = self._module.apply(deployed, buffers, key + _REACTING, work)
        if reacted is None:
            raise InputError(
                f"population.react: the function{defined_at(react)} returns None. Return the batch."
            )
        return reacted

    def _loss(self, module: Any, batch: Any, needs_gradient: bool = False) -> torch.Tensor:
        function = self._code.loss
        with blaming("population.loss", "it", function):
            loss = function(module, batch)
        if not (isinstance(loss, torch.Tensor) and loss.numel() == 1 and loss.is_floating_point()):
            is_tensor = isinstance(loss, torch.Tensor)
            given = (
                f"a tensor of {loss.dtype} with the shape {tuple(loss.shape)}" if is_tensor else brief(loss)
            )
            raise InputError(
                f"population.loss: the function{defined_at(function)} returns {given}. Return the batch's "
                "mean loss as a tensor of one number, as with .mean() and without .item()."
            )
        if needs_gradient and not loss.requires_grad:
            raise InputError(
                f"population.loss: what the function{defined_at(function)} returns has no gradient. Work it "
                "out from the module that it is handed, without detach(), argmax() or no_grad()."
            )
        return loss.reshape(()) if loss.ndim else loss

    def _scores(self, module: Any, batch: Any) -> dict[str, float]:
        function: Any = self._code.scores
        with blaming("population.scores", "it", function):
            scores = function(module, batch)
        if isinstance(scores, Mapping) and all(map(_is_score, scores, scores.values())):
            return {name: float(one.item() if hasattr(one, "item") else one) for name, one in scores.items()}
        raise InputError(
            f"population.scores: the function{defined_at(function)} returns {brief(scores)}. Return a dict "
            'with one number for each name of letters, digits and _, such as {"hits": hits.float().mean()}.'
        )

    def on_one_thread(self) -> AbstractContextManager[None]:
        return self._module.on_one_thread()

    def why_no_points(self) -> str:
        return "it is not sought for a task, which is judged by its loss"

    def usual_harm(self) -> str:
        return "worst_loss" if len(self.rows.test) else "train_loss"

    def scorer_for(self, count: int, batch: int) -> TaskScorer:
        return TaskScorer(self.rows, self.means, self.dimension, count, batch)

    def stored_facts(self) -> StoredFacts:
        module = self._module
        described = {"parameters": module.parameters.shapes, "buffers": module.buffers.shapes}
        return StoredFacts(
            {"task": described | {"constants": module.constants()}},
            {"rows": self.rows.stop - self.rows.start},
        )


def _is_score(name: Any, value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic | torch.Tensor)
    is_number = np.prod(value.shape) == 1 if is_array else isinstance(value, int | float)
    return is_number and isinstance(name, str) and name.isidentifier()
