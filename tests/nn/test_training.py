from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

from adml.evaluation.metrics import auc
from adml.methods import catalog
from adml.models import state
from adml.models.training import Training
from adml.nn.training import Stepper, train
from tests.support import quick, subjects

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def line(device="cpu"):
    torch.manual_seed(0)
    model, x = torch.nn.Linear(1, 1, bias=False).to(device), torch.linspace(-1, 1, 50, device=device)[:, None]
    return model, lambda batch: (model(x[batch]) - 3 * x[batch]).square().mean()


def test_early_stopping_keeps_the_best_weights():
    model, loss = line()
    curves = train(model, loss, 50, Training(lr=0.05, patience=5), lambda: (model.weight - 1).square().sum())
    assert model.weight.item() == pytest.approx(1, abs=0.05)
    assert len(curves["loss"]) == np.argmin(curves["validation_loss"]) + 6


def test_every_row_is_seen_each_epoch_in_batches_of_one_size():
    model, loss = line()
    seen = []
    train(model, lambda batch: (seen.append(batch), loss(batch))[1], 50, Training(epochs=1, batch_size=16))
    assert [len(batch) for batch in seen] == [16] * 4
    assert set(torch.cat(seen).tolist()) == set(range(50))


def test_annealing_warms_the_rate_up_and_lowers_it_to_zero():
    """Under a constant gradient, each of Adam's steps is as long as the learning rate."""
    model, positions = torch.nn.Linear(1, 1, bias=False), []
    schedule = Training(epochs=100, lr=0.1, anneal=True)
    train(model, lambda batch: (positions.append(model.weight.item()), model.weight.sum())[1], 1, schedule)
    rates = -np.diff(positions)
    assert rates[[0, 9, 54, -1]] == pytest.approx([0.005, 0.095, 0.0506, 0.0017], abs=1e-4)


def test_a_replayed_step_is_given_each_new_batch(monkeypatch):
    """With a stand-in for CUDA, whose graph reads the very tensor that it was captured with."""
    (model, loss), handed, replayed = line(), [], []
    monkeypatch.setattr(torch, "cuda", MagicMock())
    monkeypatch.setattr("adml.nn.training.side_stream", MagicMock())
    torch.cuda.CUDAGraph().replay = lambda: replayed.append(handed[Stepper.WARM_UP].tolist())
    step = Stepper(
        [model.weight], lambda batch: (handed.append(batch), loss(batch))[1], Training(), replay=True
    )
    batches = torch.arange(16).view(8, 2)
    for batch in batches.clone():
        step(batch)
    assert len(handed) == Stepper.WARM_UP + 1 and replayed == batches[Stepper.WARM_UP :].tolist()


@needs_gpu
def test_a_replayed_cuda_graph_trains_like_eager_steps():
    curves = []
    for replay in (False, True):
        model, loss = line("cuda")
        curves.append(train(model, loss, 50, Training(epochs=30, lr=0.1, anneal=True), replay=replay)["loss"])
    np.testing.assert_allclose(*curves, rtol=1e-3)


@needs_gpu
@pytest.mark.parametrize("method", catalog.CATALOG)
def test_a_model_trained_on_a_gpu_loads_and_scores_on_the_cpu(method):
    stored = state.dumps(catalog.export(quick(method, device="cuda").fit(*subjects())))
    X, y = subjects(seed=1)
    assert method == "majority" or auc(y, catalog.rebuild(state.loads(stored)).predict_proba(X)) > 0.85
