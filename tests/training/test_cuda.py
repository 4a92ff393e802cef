"""The CUDA path against the CPU's. These skip without a GPU."""

import numpy as np
import pytest
import torch
from helpers import run_for

from ctrbench.models.registry import model_names

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("model", model_names())
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 3e-3), ("bf16", 1e-2)])
def test_a_gpu_run_has_the_cpu_runs_curve(tiny, tmp_path, model, precision, tolerance):
    shared = {"lr": 1e-3, "set": ("clip=1", *["dropout=0"] * (model == "dacn"))}
    runs = (
        run_for(tmp_path, tiny, model, **shared),
        run_for(tmp_path, tiny, model, device="cuda", precision=precision, **shared),
    )
    cpu, gpu = ([epoch.valid_logloss for epoch in run.record.epochs] for run in runs)
    np.testing.assert_allclose(gpu, cpu, atol=tolerance)
