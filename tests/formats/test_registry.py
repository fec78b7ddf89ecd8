"""The registry of formats: a user's own, and each built-in one by name."""

import gc
import sys

import pyarrow
import pytest
from every_format import write_every_format
from helpers import assert_same, run
from pyarrow import parquet

import stoker


@pytest.fixture(autouse=True)
def leave_other_tests_alone():
    yield
    stoker.register_format("words", fits=lambda file: False, read=None)


def test_a_users_format_is_detected_named_and_packed(tmp_path):
    def read(file):
        words = file.read().decode(file.encoding or "utf-8").split()[1:]
        return stoker.from_items([{"word": word} for word in words])

    stoker.register_format(
        "words", fits=lambda file: file.read(6) == b"TERMS ", read=read, options=["encoding"]
    )
    (tmp_path / "found").write_text("TERMS one two")
    (tmp_path / "named").write_bytes(b"? \xe9t\xe9")
    flow = stoker.open(tmp_path / "found").take(5)
    gc.collect()
    assert [sample["word"] for sample in flow] == ["one", "two"]
    named = stoker.open(tmp_path / "named", format="words", encoding="latin-1")
    assert [sample["word"] for sample in named] == ["été"]
    assert stoker.pack(tmp_path / "found", tmp_path / "pack").records == 2
    with pytest.raises(stoker.UsageError, match=r"'split' does not apply .* takes 'encoding'"):
        stoker.open(tmp_path / "found", split="train")


def test_mistakes_in_a_format_are_named(tmp_path):
    (tmp_path / "file").write_text("text")
    stoker.register_format("wrong", fits=lambda file: False, read=lambda file: [1, 2])
    with pytest.raises(stoker.UsageError, match="format 'wrong': expected a DataFlow, got list"):
        stoker.open(tmp_path / "file", format="wrong")
    with pytest.raises(stoker.UsageError, match="'wrong' expects a file, got a folder"):
        stoker.open(tmp_path, format="wrong")
    with pytest.raises(stoker.UsageError, match=r"one of wrong, .*coco.*, not 'wright'"):
        stoker.open(tmp_path, format="wright")
    with pytest.raises(stoker.UsageError, match=r"expected options among .* got 'colour'"):
        stoker.register_format("wrong", fits=bool, read=bool, options=["colour"])


def test_each_format_reads_its_own_by_name_and_refuses_noise(tmp_path):
    paths = write_every_format(tmp_path / "all")
    names = stoker.format_names()
    assert set(paths.values()) == set(names[names.index("parquet") :])
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/noise").write_bytes(bytes(range(1, 256)) * 9)
    for name, format in paths.items():
        path = tmp_path / "all" / name
        assert_same(stoker.open(path, format=format), stoker.open(path))
        for noise in "folder", "folder/noise":
            with pytest.raises(stoker.Error, match="folder"):
                list(stoker.open(tmp_path / noise, format=format))


def test_the_packages_command_has_the_formats_written_in_python(tmp_path):
    parquet.write_table(pyarrow.table({"id": range(7)}), tmp_path / "table")
    run(sys.executable, "-m", "stoker", "pack", tmp_path / "table", tmp_path / "pack")
    assert [sample["id"] for sample in stoker.open(tmp_path / "pack")] == list(range(7))


def test_of_two_readings_neither_is_taken(tmp_path):
    stoker.register_format(
        "words",
        fits=lambda file: file.read(2) == b"1 ",
        read=lambda file: stoker.from_items([{"word": "mine"}]),
        reason="it starts with 1",
    )
    (tmp_path / "rows").write_text("1 1:0.5\n")
    with pytest.raises(stoker.DataError, match=r'"words", since it starts with 1; or .*"svmlight"'):
        stoker.open(tmp_path / "rows")
    assert list(stoker.open(tmp_path / "rows", format="words")) == [{"word": "mine"}]


def test_a_format_of_folders_lists_them_and_may_open_what_it_has_written(tmp_path):
    def read(folder):
        (tmp_path / "rows.csv").write_text("name\n" + "\n".join(folder.names()))
        (tmp_path / "in").rmdir()
        return stoker.open(tmp_path)

    def fits(folder):
        return folder.names() == ["in/", "made.by.me"] and not (tmp_path / "rows.csv").exists()

    (tmp_path / "in").mkdir()
    (tmp_path / "made.by.me").touch()
    stoker.register_format("by-me", fits=fits, read=read, takes="folders")
    assert list(stoker.open(tmp_path)) == [{"name": "in/"}, {"name": "made.by.me"}]
