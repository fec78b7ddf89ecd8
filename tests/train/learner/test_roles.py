"""A Learner of six methods, and the roles that it takes by defining more."""

import dataclasses
import gc
import weakref

import numpy as np
import pytest

import stoker


@dataclasses.dataclass  # Which makes it unhashable.
class Minimal(stoker.Learner):
    weight: float = 0
    gradient: float = 0

    def forward(self, batch):
        self.error = self.weight - batch["id"].mean()
        return {"loss": self.error**2 / 2}

    def backward(self, weight):
        self.gradient += weight * self.error

    def apply(self):
        self.weight -= 0.5 * self.gradient
        self.discard()

    def discard(self):
        self.gradient = 0

    def weights(self):
        return {"weight": np.array(self.weight, float)}

    def load_weights(self, weights):
        self.weight = float(weights["weight"])


FLOW = stoker.from_items({"id": np.arange(1, 5)}).batch(1)


def test_six_methods_train_save_and_resume(tmp_path):
    first, second = Minimal(), Minimal()
    stop = stoker.Periodic(stoker.Run.request_stop, every_steps=3)
    stoker.Trainer(first, FLOW, run_dir=tmp_path, callbacks=[stop]).fit()
    assert first.weight == 2.125  # Halfway to 1, to 2 and to 3.
    stoker.Trainer(second, FLOW, run_dir=tmp_path).fit()
    assert second.weight == 3.0625
    assert vars(second).keys() == {"weight", "gradient", "error"}
    reference = weakref.ref(second)
    del second
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("role", "options"),
    [
        ("GradientScaling", {"accumulate": 2}),
        ("NormClipping", {"clip_norm": 1}),
        ("ValueClipping", {"clip_value": 1}),
        ("Freezing", {"freeze": "*"}),
        ("Evaluating", {"callbacks": [stoker.Validate(FLOW)]}),
        ("WeightAveraging", {"callbacks": [stoker.Ema()]}),
        ("Tuning", {"callbacks": [stoker.Schedule("lr", 0.1)]}),
    ],
)
def test_a_missing_role_is_named_before_the_first_step(role, options):
    learner = Minimal()
    with pytest.raises(stoker.UsageError, match=f"needs a Learner with the role {role}"):
        stoker.Trainer(learner, FLOW, **options).fit()
    assert learner.weight == 0


def test_a_role_is_taken_by_its_methods_and_not_by_attributes_of_the_same_name():
    class Clipped(Minimal):
        settings = layers = update = 3

        def clip_gradient_values(self, limit):
            self.gradient = np.clip(self.gradient, -limit, limit)

    learner = Clipped()
    stoker.Trainer(learner, FLOW, clip_value=0.25).fit()
    assert learner.weight == 4 * 0.5 * 0.25


def test_half_a_role_is_refused():
    class Forgetful(Minimal):
        def optimizer_state(self):
            return self.weights()

    with pytest.raises(stoker.UsageError, match="must also define load_optimizer_state"):
        stoker.Trainer(Forgetful(), FLOW)
