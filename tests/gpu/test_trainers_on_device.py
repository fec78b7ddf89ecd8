"""A flow as the loader of Lightning, Accelerate and Transformers, on one device."""

import sys

import device_trainers
import pytest
import torch
from device_trainers import EPOCHS, SAVED_STEP, flow
from helpers import run
from on_device import environment
from torch_helpers import assert_equal

from stoker.torch import tensors


@pytest.mark.parametrize("library", ["lightning", "accelerate", "transformers"])
def test_batches_arrive_whole_and_a_run_resumes_bit_for_bit(tmp_path, library):
    pytest.importorskip(library, minversion="5.25" if library == "transformers" else None)
    one_gpu = environment().get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    variables = environment() | {"CUDA_VISIBLE_DEVICES": one_gpu}
    run(sys.executable, device_trainers.__file__, library, tmp_path, env=variables)
    (seen, weights), resumed = torch.load(tmp_path / "runs.pt")
    batches = (batch for epoch in range(EPOCHS) for batch in tensors(flow().epoch(epoch)))
    assert_equal(seen, [batch["x"][:, :2].T for batch in batches])
    assert_equal(resumed, (seen[SAVED_STEP:], weights))
