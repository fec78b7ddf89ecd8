"""Torch modules as models, and as exported files."""

import json

import numpy as np
import pytest
import torch
from helpers import python_script, run
from torch import nn

import stoker
from stoker.torch import TorchModel, export


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 3)
        )

    def forward(self, x, shift=None):
        return self.layers(x if shift is None else x + shift)


def modes(module):
    return [part.training for part in module.modules()]


@pytest.fixture
def network():
    module = Network()
    module(torch.randn(16, 4))  # Gives the norm layer statistics of its own.
    module.layers[0].eval()
    return module


def evaluated(module, *inputs):
    twin = Network().eval()
    twin.load_state_dict(module.state_dict())
    return twin(*inputs).detach()


def test_a_module_predicts_in_evaluation_mode_and_gets_its_modes_back(network):
    x, before = torch.randn(11, 4), modes(network)
    expected = evaluated(network, x)
    flow = stoker.from_items({"x": x}).batch(5)
    np.testing.assert_allclose(
        stoker.predict(TorchModel(network, "x"), flow)["output"], expected, atol=1e-6
    )

    def forward(module, batch):
        logits = module(batch["x"])
        assert not logits.requires_grad
        return {"best": logits.argmax(1), "half": logits.bfloat16()}

    with stoker.Predictor(TorchModel(network, forward)) as predictor:
        futures = [predictor.submit({"x": row}) for row in [*x, torch.zeros(5)]]
    assert [future.result()["best"] for future in futures[:-1]] == expected.argmax(1).tolist()
    assert isinstance(futures[-1].exception(), RuntimeError)
    assert modes(network) == before
    torch.testing.assert_close(evaluated(network, x), expected)


def test_a_data_loader_serves_as_the_flow(network):
    x = torch.randn(7, 4)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x), batch_size=3)
    results = stoker.predict(TorchModel(network, lambda module, batch: module(*batch)), loader)
    np.testing.assert_allclose(results["output"], evaluated(network, x), atol=1e-6)


def test_mistakes_are_named(network, tmp_path):
    flow = stoker.from_items({"x": np.zeros((2, 4), np.float32)}).batch(2)
    with pytest.raises(stoker.UsageError, match=r"wrap it in stoker\.torch\.TorchModel"):
        stoker.predict(network, flow)
    with pytest.raises(stoker.UsageError, match=r"no field 'image'; there are \['x'\]"):
        stoker.predict(TorchModel(network), flow)
    with pytest.raises(stoker.UsageError, match=r"\.pt2"):
        export(network, torch.zeros(2, 4), tmp_path / "model.onnx")


@pytest.mark.slow
def test_an_export_runs_at_any_batch_size_in_a_process_that_has_only_torch(network, tmp_path):
    x, before = torch.randn(5, 4), modes(network)
    export(network, x[:1].numpy(), tmp_path / "model.pt2")
    assert modes(network) == before
    script = f"""
        import json, sys
        sys.modules["stoker"] = None  # Importing it would fail.
        import torch
        model = torch.export.load("model.pt2").module()
        x = torch.tensor({x.tolist()})
        print(json.dumps([model(x[:rows]).tolist() for rows in (1, 2, 5)]))
    """
    results = json.loads(run(*python_script(tmp_path, script), cwd=tmp_path).stdout)
    assert list(map(len, results)) == [1, 2, 5]
    for rows in results:
        np.testing.assert_allclose(rows, evaluated(network, x)[: len(rows)], atol=1e-6)


def test_an_export_takes_keywords_and_serves_as_a_model(network, tmp_path):
    x = torch.randn(7, 4)
    export(network, {"x": x[:3], "shift": x[:3]}, tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    flow = stoker.from_items({"x": x, "shift": -2 * x}).batch(6)
    results = stoker.predict(TorchModel(loaded, lambda module, batch: module(**batch)), flow)
    np.testing.assert_allclose(results["output"], evaluated(network, -x), atol=1e-6)


def test_a_module_that_fixes_the_batch_size_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model.pt2").write_text("old")
    with pytest.raises(Exception, match=r"specializ|[Cc]onstraint"):
        export(nn.Sequential(nn.Flatten(0), nn.Linear(8, 1)), torch.zeros(2, 4), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
