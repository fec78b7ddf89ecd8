"""Random numbers in training, and what `fit` leaves behind in the process."""

import random
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from helpers import python_script, run
from torch import nn
from torch_helpers import (
    StopAt,
    assert_equal,
    classify,
    data,
    fit,
    learner_with,
    network,
    train_by_hand,
)

import stoker


def trained_with(seed, **options):
    learner = learner_with()
    torch.manual_seed(seed)
    fit(learner, **options)
    return learner.weights()


def test_manual_seed_changes_dropout_and_a_resume_keeps_the_runs(tmp_path):
    assert_equal(trained_with(2**60), trained_with(2**60))
    assert not torch.equal(trained_with(1)["3.weight"], trained_with(2)["3.weight"])
    trained_with(1, run_dir=tmp_path, callbacks=[StopAt(3)])
    assert_equal(trained_with(2, run_dir=tmp_path), trained_with(1))


def test_validation_that_draws_noise_repeats_and_disturbs_no_callback():
    def noisy(model, batch):
        noise = torch.randn_like(batch["x"]) + random.random() + np.random.rand()
        return classify(model, batch | {"x": batch["x"] + noise})

    def run(callbacks):
        learner = learner_with(lambda given: torch.optim.SGD(given, 0), step=noisy)
        learner.model[1].eval()
        drawing = stoker.Periodic(lambda run: run.log("draw", torch.rand(())))
        return learner, fit(learner, 3, callbacks=[*callbacks, drawing])

    learner, history = run([stoker.Validate(data())])
    assert history.values("val/loss") == [stoker.evaluate(learner, data())["loss"]] * 3
    assert history.values("draw") == run([])[1].values("draw")


def process_settings():
    return (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
        torch.utils.deterministic.fill_uninitialized_memory,
    )


@pytest.mark.parametrize("fails", [False, True])
def test_fit_and_evaluate_leave_the_process_as_it_was(fails):
    def step(model, batch):
        assert torch.are_deterministic_algorithms_enabled()
        return classify(model, {} if fails else batch)

    model = network()
    before = process_settings()
    learner = learner_with(model=model, step=step)
    for action in (lambda: fit(learner, freeze="1.*"), lambda: stoker.evaluate(learner, data())):
        with pytest.raises(KeyError) if fails else nullcontext():
            action()
        assert process_settings() == before
    assert all(one.training for one in model.modules())
    assert all(one.requires_grad for one in model.parameters())


@pytest.mark.filterwarnings("ignore:.*deterministic implementation")
def test_an_operation_without_a_deterministic_algorithm_runs():
    def step(model, batch):
        pooled, places = nn.functional.max_pool1d(model(batch["x"]), 2, return_indices=True)
        return {"loss": nn.functional.max_unpool1d(pooled, places, 2).square().mean()}

    model, learner = network(0), learner_with(step=step, model=network(0))
    fit(learner, 1)
    train_by_hand(model, torch.optim.AdamW(model.parameters()), [0], step)
    assert_equal(learner.weights(), dict(model.state_dict()))


@pytest.mark.slow
def test_a_program_that_seeds_nothing_repeats_and_gets_its_freed_memory_back(tmp_path):
    script = """
        import torch, stoker
        from stoker.torch import TorchLearner

        model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(8, 1, bias=False))
        torch.nn.init.ones_(model[1].weight)
        step = lambda model, batch: model(batch["x"]).square().mean()
        learner = TorchLearner(model, torch.optim.SGD(model.parameters(), 0.01), step, device="cpu")
        stoker.Trainer(learner, stoker.from_items({"x": torch.ones(4, 8)}).batch(2)).fit(1)

        def resident_mb():
            return int(open("/proc/self/statm").read().split()[1]) / 256

        before = resident_mb()
        blocks = [bytearray(b"x") * 2**22 for _ in range(100)]
        del blocks
        print(model[1].weight.tolist(), resident_mb() - before < 100)
    """
    first, second = (run(*python_script(tmp_path, script)).stdout for _ in range(2))
    assert first == second
    assert first.endswith("True\n")
