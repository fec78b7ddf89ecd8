"""The files that logged values go to, as TensorBoard and a JSON parser read them."""

import io
import shutil
import time
import warnings

import numpy as np
import pytest
from PIL import Image
from run_folder import MARKUP, full_record, json_lines, open_hub, page_data
from tensorboard import context
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.data import server_ingester
from tensorboard.util import grpc_util

import stoker


def events_of(folder):
    """With nothing thinned out or purged, so that what counts is what is in the files."""
    everything = dict.fromkeys(["scalars", "histograms", "images", "tensors"], 0)
    return EventAccumulator(str(folder), everything, purge_orphaned_data=False).Reload()


def points(folder):
    """(step, value) of each kind of value in `full_record`, from each file."""
    events, (page,) = events_of(folder), page_data(stoker.report(folder))
    details = json_lines(folder / "details.jsonl")
    pixel = lambda file: Image.open(io.BytesIO(file)).getpixel((0, 0))[0]  # noqa: E731
    return [
        [(line["step"], line["loss"]) for line in json_lines(folder / "metrics.jsonl")],
        [(line["step"], line["min"]) for line in details if line["kind"] == "histogram"],
        [(one.step, one.value) for one in events.Scalars("loss")],
        [(one.step, one.histogram_value.min) for one in events.Histograms("spread")],
        [(one.step, pixel(one.encoded_image_string)) for one in events.Images("picture")],
        [(one.step, int(one.tensor_proto.string_val[0][9:])) for one in events.Tensors("note")],
        list(zip(page["curves"]["loss"]["steps"], page["curves"]["loss"]["values"], strict=True)),
        [(entry["step"], entry["errors"][0][2]) for entry in page["confusion"][0]],
    ]


def first_attempt(folder):
    """Saves a checkpoint between two records of step 2, and goes on. Returns the mark."""
    hub = open_hub(folder)
    for step in (1, 2):
        hub.write(full_record(step, step))
    mark = hub.commit()
    for step in (2, 3, 4):
        hub.write(full_record(step, 99))
    hub.commit()
    hub.write_page()
    return mark


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int64", "uint16"])
def test_a_histogram_equals_numpys(dtype):
    values = (np.random.default_rng(0).gamma(2, 300, 5000)).astype(dtype)
    histogram, exact = stoker.Histogram.of(values), values.astype(float)
    counts, edges = np.histogram(exact, 64)
    np.testing.assert_allclose(histogram.edges, edges)
    assert histogram.counts == counts.tolist()
    found = histogram.min, histogram.max, histogram.mean, histogram.std
    assert found == pytest.approx((exact.min(), exact.max(), exact.mean(), exact.std()))


def test_a_histogram_takes_odd_values():
    halves = np.arange(2**16, dtype=np.uint16)
    for array, exact in [
        (halves.view(np.float16), halves.view(np.float16)),
        (halves.view(stoker.bfloat16), (halves.astype(np.uint32) << 16).view(np.float32)),
    ]:
        histogram, finite = stoker.Histogram.of(array), exact[np.isfinite(exact)].astype(float)
        assert (histogram.non_finite, histogram.zeros) == (2**16 - len(finite), 2)
        assert (histogram.max, histogram.std) == pytest.approx((finite.max(), finite.std()))
    assert stoker.Histogram.of([True, False, True]).counts == [1, 2]
    assert stoker.Histogram.of([2.5, 2.5]).counts == [2]
    assert stoker.Histogram.of([np.nan]).counts == []
    assert stoker.Histogram.of([-1.7e308, 1.7e308]).std == pytest.approx(1.7e308)
    assert stoker.Histogram.of([1e12, 1e12 + 1]).std == pytest.approx(0.5)


def test_tensorboard_reads_every_kind_of_value(tmp_path):
    values = np.random.default_rng(0).normal(1, 2, 999)
    pixels = np.random.default_rng(0).integers(0, 256, (700, 5, 4), np.uint8)
    record = stoker.LogRecord(
        7,
        values={"loss": 0.25, "bad": np.inf, "caf\udce9": 1},
        histograms={"loss": stoker.Histogram.of(values), "none": stoker.Histogram.of([np.nan])},
        images={"picture": pixels},
        texts={"note": f"{MARKUP}\nü\udcff"},
        confusions={"confusion": stoker.Confusion(["cat", "dog"], [[4, 0], [3, 1]])},
    )
    open_hub(tmp_path).write(record)
    events = events_of(tmp_path)
    scalars = {tag: events.Scalars(tag)[0].value for tag in events.Tags()["scalars"]}
    assert scalars == {"loss": 0.25, "bad": np.inf, "caf\ufffd": 1}
    histogram = events.Histograms("loss/histogram")[0].histogram_value
    assert histogram.bucket == np.histogram(values, 64)[0].tolist()
    assert histogram.bucket_limit == pytest.approx(np.histogram(values, 64)[1][1:])
    assert (histogram.sum, histogram.sum_squares) == pytest.approx((values.sum(), values @ values))
    read = lambda tag: Image.open(io.BytesIO(events.Images(tag)[0].encoded_image_string))  # noqa: E731
    np.testing.assert_array_equal(read("picture"), pixels)
    assert (
        read("confusion").getpixel((319, 0))
        == (255, 255, 255)
        != read("confusion").getpixel((0, 319))
    )
    text = lambda tag: events.Tensors(tag)[0].tensor_proto.string_val[0].decode()  # noqa: E731
    assert text("note") == f"    {MARKUP}\n    ü\ufffd\n"
    assert "3  dog -> cat" in text("confusion/errors")
    assert events.SummaryMetadata("note").plugin_data.plugin_name == "text"


def test_no_file_has_stale_points_after_resumes(tmp_path):
    mark = first_attempt(tmp_path)
    open_hub(tmp_path, mark, 2).write(full_record(3, 98))  # Ends before any checkpoint.
    assert page_data(tmp_path / "report.html")[0]["step"] == 2
    hub = open_hub(tmp_path, mark, 2)
    hub.write(full_record(3, 3))
    mark = hub.commit()
    hub.write(full_record(4, 97))
    hub = open_hub(tmp_path, mark, 3)
    assert hub.history().values("loss") == [1, 2, 3]
    assert points(tmp_path) == [[(1, 1), (2, 2), (3, 3)]] * 8
    open_hub(tmp_path).write(full_record(1, 5))
    assert points(tmp_path) == [[(1, 5)]] * 8


def test_a_kill_in_the_middle_of_any_write_leaves_no_trace(tmp_path):
    mark = first_attempt(tmp_path / "whole")
    open_hub(shutil.copytree(tmp_path / "whole", tmp_path / "saved"), mark, 2)
    rng = np.random.default_rng(0)
    for attempt in range(12):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(attempt))
        for file in [*folder.glob("*.jsonl"), *folder.glob("events.*")]:
            least = (tmp_path / "saved" / file.name).stat().st_size
            file.write_bytes(file.read_bytes()[: rng.integers(least, file.stat().st_size)])
        assert page_data(stoker.report(folder))[0]["step"] >= 2
        open_hub(folder, mark, 2).write(full_record(3, 3))
        assert points(folder) == [[(1, 1), (2, 2), (3, 3)]] * 8


def test_an_open_python_reader_forgets_stale_points(tmp_path):
    mark = first_attempt(tmp_path)
    reader = plugin_event_accumulator.EventAccumulator(str(tmp_path))
    steps = lambda: [one.step for one in reader.Reload().Tensors("loss")]  # noqa: E731
    assert steps()[-1] == 4
    hub = open_hub(tmp_path, mark, 2)
    assert set(steps()) == {1, 2}
    hub.write(full_record(3, 3))
    assert steps()[-2:] == [2, 3]


def test_tensorboards_data_server_follows_a_resume(tmp_path):
    mark = first_attempt(tmp_path)
    ingester = server_ingester.SubprocessServerDataIngester(
        server_ingester.get_server_binary(),
        str(tmp_path),
        reload_interval=1,
        channel_creds_type=grpc_util.ChannelCredsType.LOCAL,
    )
    ingester.start()  # It ends with this process's end of its standard input.
    provider = ingester.data_provider

    def read(method, plugin, **options):
        found = method(context.RequestContext(), experiment_id="", plugin_name=plugin, **options)
        return found.get(".", {})

    def wait_for(last):
        for _ in range(600):
            loss = read(provider.read_scalars, "scalars", downsample=99).get("loss", [])
            if loss and (loss[-1].step, loss[-1].value) == last:
                break
            time.sleep(0.1)
        return [one.step for one in loss]

    try:
        assert wait_for((4, 99)) == [1, 2, 3, 4]
        open_hub(tmp_path, mark, 2).write(full_record(3, 3))
        assert wait_for((3, 3)) == [1, 2, 3]
        assert set(read(provider.list_tensors, "histograms")) == {"spread"}
        assert set(read(provider.list_tensors, "text")) == {"note", "confusion/errors"}
        assert set(read(provider.list_blob_sequences, "images")) == {"picture", "confusion"}
    finally:
        ingester._stdin_handle.close()


def test_scalars_outlive_the_loss_of_the_details(tmp_path):
    mark = first_attempt(tmp_path)
    (tmp_path / "details.jsonl").unlink()
    with pytest.warns(stoker.StokerWarning, match="details.jsonl: lines were lost"):
        hub = open_hub(tmp_path, mark, 2)
    assert [record.step for record in hub.history().records] == [1, 2, 2]
    assert [one.step for one in events_of(tmp_path).Scalars("loss")] == [1, 2, 2]


def test_other_peoples_files_and_later_versions_are_left_alone(tmp_path):
    (theirs := tmp_path / "events.out.tfevents.1700000000.host.1.0").write_text("theirs")
    open_hub(tmp_path)
    assert theirs.read_text() == "theirs"
    details = tmp_path / "details.jsonl"
    assert json_lines(details) == [{"kind": "stoker-run", "version": 1}]
    for text, message in [
        ("mine\n", "not Stoker's"),
        (details.read_text().replace("1", "2"), "version 2"),
    ]:
        details.write_text(text)
        with pytest.raises(stoker.Error, match=message):
            open_hub(tmp_path)
        assert details.read_text() == text


class Recorder(stoker.Sink):
    def __init__(self):
        self.calls = []

    def start(self, step):
        self.calls.append(("start", step))

    def write(self, record):
        self.calls.append(record)

    def flush(self):
        self.calls.append("flush")


def test_a_sink_gets_everything_whatever_another_raises():
    class Broken(stoker.Sink):
        def write(self, record):
            raise ConnectionError("offline")

    sinks = [Broken(), Recorder()]
    hub = open_hub("", step=5, sinks=sinks)
    with pytest.warns(stoker.StokerWarning, match="ConnectionError: offline"):
        hub.write(full_record(6, 6))
    with warnings.catch_warnings(action="error"):
        hub.write(full_record(7, 7))
    assert [record.images for record in hub.history().records] == [{}, {}]
    del hub
    start, _, last, flush = sinks[1].calls
    assert (start, flush) == (("start", 5), "flush")
    assert (last.step, last.values, last.texts) == (7, {"loss": 7}, {"note": "note 7"})
    assert last.images["picture"].max() == last.histograms["spread"].min == 7
    assert last.confusions["confusion"].counts.tolist() == [[5, 7], [0, 5]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"values": {"step": 1}}, "cannot be named 'step'"),
        ({"images": {"a": np.zeros((3, 8, 8))}}, r"'a' is float64\[3, 8, 8\], but must be uint8"),
        ({"confusions": {"a": stoker.Confusion([], [[1, 2]])}}, "square"),
        ({"confusions": {"a": stoker.Confusion([], [[-1]])}}, "negative"),
        ({"confusions": {"a": stoker.Confusion(["x", "y"], [[1]])}}, "1 rows but 2 class names"),
    ],
)
def test_values_of_the_wrong_form_are_refused(values, message):
    with pytest.raises(stoker.UsageError, match=message):
        open_hub("").write(stoker.LogRecord(**values))
