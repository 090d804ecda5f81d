"""The one training loop."""

import math
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from adml.errors import FitError
from adml.nn.device import side_stream

Curves = dict[str, list[float]]
WATCHED_EPOCHS = 6  # about as many are validated where nothing stops early. The curve is level in between


class Schedule(Protocol):
    epochs: int
    batch_size: int | None
    lr: float
    weight_decay: float
    patience: int | None
    anneal: bool


def train(
    model: nn.Module,
    loss: Callable[[Tensor], Tensor],
    n_rows: int,
    schedule: Schedule,
    validate: Callable[[], Tensor] | None = None,
    *,
    replay: bool = False,
    average: bool = False,
) -> Curves:
    """Minimise `loss(row indices)` with Adam, and leave `model` in evaluation mode.

    With `validate` and a patience, the weights with the lowest validation loss are kept, the initial
    ones included. Values leave the device once an epoch at most. `replay` allows a GPU to capture
    the step as a CUDA graph; `loss` must then have fixed shapes and never read a value back.

    With `average`, a moving average of the weights is validated and kept in their place, and the patience
    is at least twice the epochs that led to the best: a noisy loss may rest before it falls again.
    """
    parameters = [p for p in model.parameters() if p.requires_grad]
    device = parameters[0].device
    size = min(schedule.batch_size or n_rows, n_rows)
    n_batches = math.ceil(n_rows / size)
    step = Stepper(parameters, loss, schedule, replay=replay and device.type == "cuda")
    stopping = (_AveragedStopping if average else _Stopping)(model, validate, schedule)
    losses = []
    for epoch in range(schedule.epochs):
        model.train()
        order = (
            torch.randperm(n_rows, device=device) if n_batches > 1 else torch.arange(n_rows, device=device)
        )
        total = torch.zeros((), device=device)
        # The last batch is filled up from the first, so that all have one shape.
        for k, batch in enumerate(order.repeat(2)[: n_batches * size].view(n_batches, size)):
            if schedule.anneal:
                done = (epoch * n_batches + k + 0.5) / (schedule.epochs * n_batches)
                step.set_lr(schedule.lr * min(done / 0.1, (1 - done) / 0.9))
            total += step(batch)
        losses.append(total / n_batches)
        if stopping.should_stop():
            break
    curve = torch.stack(losses).tolist() if losses else []
    if not all(map(math.isfinite, curve + stopping.curve)):
        raise FitError("Training diverged: the loss is not finite. Try a lower learning rate.")
    stopping.keep_best()
    model.eval()
    return {"loss": curve, "validation_loss": stopping.curve[1:]} if validate else {"loss": curve}


class Stepper:
    """One AdamW step. With `replay`, the fourth is captured as a CUDA graph and then replayed."""

    WARM_UP = 3

    def __init__(
        self,
        parameters: list[nn.Parameter],
        loss: Callable[[Tensor], Tensor],
        schedule: Schedule,
        *,
        replay: bool,
    ) -> None:
        self.parameters, self.loss, self.replay, self.calls = parameters, loss, replay, 0
        self.lr = torch.tensor(schedule.lr, device=parameters[0].device) if replay else schedule.lr
        self.weight_decay = schedule.weight_decay
        # For each parameter: the running means of its gradient and of its square, and its count of steps.
        self.state = [(torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in parameters]

    def set_lr(self, lr: float) -> None:
        """A captured step reads the tensor that it was captured with."""
        self.lr = self.lr.fill_(lr) if isinstance(self.lr, Tensor) else lr

    def __call__(self, batch: Tensor) -> Tensor:
        if not self.replay:
            return self._step(batch)
        self.calls += 1
        if self.calls <= self.WARM_UP:  # capture needs a few steps on a side stream first
            side = side_stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                value = self._step(batch)
            torch.cuda.current_stream().wait_stream(side)
            return value
        if self.calls == self.WARM_UP + 1:
            self.batch, self.graph = batch.clone(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.value = self._step(self.batch)
        self.batch.copy_(batch)
        self.graph.replay()
        return self.value

    def _step(self, batch: Tensor) -> Tensor:
        """torch's AdamW as a function: its class imports the compiler, which costs each process a second."""
        value = self.loss(batch)
        value.backward()
        used = [(p, p.grad, *state) for p, state in zip(self.parameters, self.state) if p.grad is not None]
        parameters, gradients, means, squares, steps = map(list, zip(*used))
        with torch.no_grad():
            adamw(
                parameters, gradients, means, squares, [], steps,
                fused=True, capturable=self.replay, lr=self.lr, weight_decay=self.weight_decay,
                beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False,
            )  # fmt: skip
        for parameter in parameters:
            parameter.grad = None
        return value.detach()


class _Stopping:
    def __init__(self, model: nn.Module, validate: Callable[[], Tensor] | None, schedule: Schedule) -> None:
        self.model, self.validate, self.patience = model, validate, schedule.patience
        self.measured = range(schedule.epochs, 0, -max(schedule.epochs // WATCHED_EPOCHS, 1))
        self.curve: list[float] = []
        self.best: dict[str, Tensor] = {}
        self.best_at = 0
        self.should_stop()

    def should_stop(self) -> bool:
        if self.validate is None:
            return False
        if self.patience is None and self.curve and len(self.curve) not in self.measured:
            self.curve.append(self.curve[-1])
            return False
        self.model.eval()
        with torch.no_grad():
            self.curve.append(value := self.validate().item())
        if self.patience is None:
            return False
        if not self.best or value < self.curve[self.best_at]:
            self.best_at = len(self.curve) - 1
            self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        return len(self.curve) - 1 - self.best_at >= self.patience

    def keep_best(self) -> None:
        if self.best:
            self.model.load_state_dict(self.best)


class _AveragedStopping(_Stopping):
    NEWEST = 0.05  # the latest epoch's share in the average, once there have been many

    def __init__(self, model: nn.Module, validate: Callable[[], Tensor] | None, schedule: Schedule) -> None:
        self.mean = [parameter.detach().clone() for parameter in model.parameters()]
        super().__init__(model, validate, schedule)

    @torch.no_grad()
    def should_stop(self) -> bool:
        parameters: list[Tensor] = list(self.model.parameters())
        latest = [parameter.clone() for parameter in parameters]
        torch._foreach_lerp_(self.mean, latest, min(max(self.NEWEST, 4 / (3 + len(self.curve))), 1))
        torch._foreach_copy_(parameters, self.mean)
        stop = super().should_stop() and len(self.curve) > 3 * self.best_at
        torch._foreach_copy_(parameters, latest)
        return stop
