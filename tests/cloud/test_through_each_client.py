"""Whole data sets through each client, with the cache and the threads above it."""

import numpy as np
from helpers import write_classes

import stoker


def test_faults_change_no_sample(transport, server, proxy, bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_STALL_SECONDS", "0.3")
    folder = write_classes(tmp_path / "images", 20, names=("red", "blue"))
    (folder / "red").rename(folder / "röt + 100%")
    uri = server.upload(folder, f"{bucket}/my images")
    proxy.fail(0.2)
    local, remote = stoker.open(folder), stoker.open(uri)
    assert remote.classes == local.classes
    for ours, theirs in zip(remote.shuffle(), local.shuffle(), strict=True):
        assert ours["label"] == theirs["label"]
        np.testing.assert_array_equal(ours["image"], theirs["image"])
    assert any(request.fault for request in proxy.requests())
