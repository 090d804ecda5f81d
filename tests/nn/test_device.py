import sys

import pytest
import torch

from adml.errors import FitError, UserError
from adml.models.runtime import seeded
from adml.nn import device
from tests.support import ROOT, answer, environment, finish, quick, subjects, write_study

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def old_card(monkeypatch):
    """A GPU that torch lists, and has no code for. Returns the kernels that were tried on it."""
    tried, ones = [], torch.ones

    def on_device(*size, **options):
        if options.get("device") != "cuda":
            return ones(*size, **options)
        tried.append(size)
        raise RuntimeError(
            "CUDA error: no kernel image is available for execution on the device\nSearch for…"
        )

    monkeypatch.setattr(torch, "ones", on_device)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "manual_seed", lambda seed: None)
    device._gpu_fault.cache_clear()
    yield tried
    device._gpu_fault.cache_clear()


def test_auto_trains_on_the_cpu_where_the_card_runs_no_kernel(old_card):
    X, y = subjects()
    with pytest.warns(UserWarning, match="no kernel image .* train on the CPU"):
        p = quick("early_fusion", device="auto").fit(X, y).predict_proba(X)
    assert (p == quick("early_fusion").fit(X, y).predict_proba(X)).all() and len(old_card) == 1


def test_cuda_is_refused_where_the_card_runs_no_kernel(old_card):
    with pytest.raises(UserError, match="cannot use the GPU: CUDA error: no kernel image"):
        quick("early_fusion", device="cuda").fit(*subjects())


def test_a_method_without_a_network_tries_no_kernel(old_card):
    quick("weighted_svm", device="auto").fit(*subjects())
    assert not old_card


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), "The GPU ran out"),
        (RuntimeError("CUDA error: out of memory"), "The GPU ran out"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"), "The GPU ran out"),
        (MemoryError(), "Out"),
    ],
)
def test_a_lack_of_memory_names_the_step(monkeypatch, error, said):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("adml.models.training.train", fail)
    with pytest.raises(FitError, match=f"^{said} of memory in the step 'early_fusion'. Lower"):
        quick("early_fusion").fit(*subjects())


def test_any_other_fault_is_not_called_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="shapes"), device.memory_for("this"):
        torch.ones(2, 3) @ torch.ones(2, 3)


def test_steps_have_the_same_keys_on_every_device():
    assert (
        len({quick("mffgcn", device=name).prepare(*subjects()).root for name in ("cpu", "cuda", "auto")}) == 1
    )


@needs_gpu
def test_a_gpu_is_opened_by_the_first_network_and_seeded_then():
    script = """
import torch
from tests.support import quick, subjects
X, y = subjects()
for method in ("logistic", "weighted_svm", "boosting"):
    quick(method, device="auto").fit(X, y)
assert not torch.cuda.is_initialized()
first, second = (quick("early_fusion", device="auto").fit(X, y).predict_proba(X) for _ in range(2))
assert torch.cuda.is_initialized() and abs(first - second).max() < 1e-5
"""
    finish(ROOT, sys.executable, "-c", script)


@needs_gpu
def test_seeding_gives_the_callers_gpu_stream_back():
    before = torch.cuda.get_rng_state()
    with seeded(3, "cuda"):
        torch.rand(5, device="cuda")
    assert torch.equal(torch.cuda.get_rng_state(), before)


@needs_gpu
def test_fits_leave_no_memory_behind_on_a_gpu():
    held = []
    for seed in range(4):
        quick("graph_fusion", device="cuda", random_state=seed).fit(*subjects())
        held.append(torch.cuda.memory_allocated())
    assert held[-1] - held[0] < 2**20


@needs_gpu
def test_a_full_gpu_is_a_clear_error():
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**28 / torch.cuda.get_device_properties().total_memory)
    try:
        with pytest.raises(FitError, match="The GPU ran out of memory in the step 'early_fusion'"):
            quick("early_fusion", device="cuda", network={"widths": [9000, 9000]}).fit(*subjects())
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@needs_gpu
def test_a_gpus_work_is_reused_without_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    study = write_study(tmp_path)
    (trained,) = answer("fuse", *study, "--device", "cuda")["models"].values()
    hidden = environment(CUDA_VISIBLE_DEVICES="")
    assert trained["run_id"] in finish(tmp_path, "adml", "fuse", *study, "--json", env=hidden)
