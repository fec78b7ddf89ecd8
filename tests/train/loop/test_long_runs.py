"""What a run's history costs."""

import json
import pickle

import pytest
from helpers import python_script, run, timeless
from torch_helpers import data, learner_with

import stoker

RECORDS, NAMES = 30_000, 20
LONG_RUN = f"""
    import json, sys, numpy, stoker

    class Idle(stoker.Learner):
        def forward(self, batch):
            return {{"loss": 1.0}} | {{f"output {{one}}": batch["id"][0] for one in range({NAMES})}}
        evaluate = forward
        def backward(self, weight): ...
        def apply(self): ...
        def discard(self): ...
        def weights(self):
            return {{"weight": numpy.zeros(1)}}
        def load_weights(self, weights): ...

    def peak_bytes():
        lines = open("/proc/self/status")
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))

    flow = stoker.from_items({{"id": numpy.arange({RECORDS})}}).batch(1).prefetch(threads=0)
    trainer = stoker.Trainer(Idle(), flow, run_dir=sys.argv[1] or None, log_every=1, quiet=True)
    trainer.fit(steps=5000)
    trainer.fit(steps={RECORDS // 3})  # With a folder, each fit reads the history back.
    before = peak_bytes()
    trainer.fit(steps={RECORDS - 1})
    history = trainer.fit(steps={RECORDS})
    growth = peak_bytes() - before
    print(json.dumps([growth, history.values("output 7") == list(range({RECORDS}))]))
"""


@pytest.mark.parametrize(("folder", "bytes_for_each_value"), [("run", 4), ("", 16)])
@pytest.mark.slow
def test_a_long_history_is_whole_and_takes_little_memory(tmp_path, folder, bytes_for_each_value):
    printed = run(*python_script(tmp_path, LONG_RUN), folder, cwd=tmp_path).stdout
    growth, is_whole = json.loads(printed)
    assert is_whole
    assert growth < bytes_for_each_value * NAMES * RECORDS * 2 / 3


def test_a_history_outlives_its_folder_and_later_fits_and_can_be_pickled(tmp_path):
    trainer = stoker.Trainer(learner_with(), data(), run_dir=tmp_path, log_every=1, quiet=True)
    first, second = trainer.fit(1), trainer.fit(2)
    (tmp_path / "metrics.jsonl").unlink()
    assert first.values("loss") == second.values("loss")[:4]
    assert [one.step for one in second.records if "loss" in one.values] == [*range(1, 9)]
    for copy in (pickle.loads(pickle.dumps(second)), stoker.History(second.records)):
        assert timeless(copy) == timeless(second)
