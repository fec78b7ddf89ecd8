"""Text by line, and how it is told from a list."""

import gzip

import pytest
from helpers import STOKER, photo, run_json, shared

import stoker

LINES = ["Dear reader,", "", "  the café is “open”, and so it will stay. ", "\tGood night"]


def read(path, **options):
    return [sample["text"] for sample in stoker.open(path, **options)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    (tmp_path / "a.txt").write_bytes(end.join(LINES).encode(encoding))
    (tmp_path / "b.gz").write_bytes(gzip.compress(end.join([*LINES, ""]).encode(encoding)))
    assert read(tmp_path / "a.txt", encoding=encoding) == LINES
    assert read(tmp_path / "b.gz", encoding=encoding) == LINES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_of_many_pieces(tmp_path, encoding):
    lines = ["🙂" * (index % 900) + "ab"[: index % 3] for index in range(3000)]
    (tmp_path / "a.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert read(tmp_path / "a.txt") == lines


def test_gzip_members_are_joined_and_checked(tmp_path):
    data = b"".join(gzip.compress(line.encode() + b"\n") for line in LINES * 200)
    (tmp_path / "a.gz").write_bytes(data + bytes(9))
    assert read(tmp_path / "a.gz") == gzip.decompress(data).decode().splitlines()
    (tmp_path / "a.gz").write_bytes(data[:-8] + bytes(8))
    with pytest.raises(stoker.DataError, match=r"a\.gz: damaged gzip"):
        read(tmp_path / "a.gz")


def test_json_lines_are_text_when_told(tmp_path):
    lines = ['{"id": 1, "image": "a.jpg"}', '{"id": 2, "image": "b.jpg"}']
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert read(tmp_path / "a.jsonl", format="text") == lines


@pytest.mark.parametrize(
    "text",
    [
        "gone.jpg 1\nlost.jpg 2\n",
        "a.png,1\na.png\n",
        "a.png:1\na.png:2\n",
        "a.png 1 2 3 4 5\n",
        "id,label\n000c1f,cat\n9e77d0,dog\n",
        "cats/tom cat\ndogs/rex dog\n",
        "gone 0\nlost 1\n",
        "a.jgp 1\nb.jgp 2\n",
        "A long title of several words\n" * 60 + "a.png 1\n" * 5,
    ],
)
def test_a_broken_list_is_text_only_when_told(tmp_path, text):
    photo(4, 4).save(tmp_path / "a.png")
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises((stoker.DataError, OSError), match=r"list\.txt"):
        list(stoker.open(tmp_path / "list.txt"))
    assert read(tmp_path / "list.txt", format="text") == text.splitlines()


def test_the_command_takes_the_format(tmp_path):
    (tmp_path / "a.csv").write_text("good film,1\nbad film,0\n")
    info = run_json(STOKER, "info", tmp_path / "a.csv", "--format", "text", "--fields", "row")
    assert (info["samples"], info["fields"][0]["name"]) == (2, "row")


def test_what_is_not_text_is_named(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"some words here\n" * 100 + b"a\0b\n")
    with pytest.raises(stoker.DataError, match=r"line 101: expected UTF-8 .* byte \\x00"):
        read(tmp_path / "a.txt")
    (tmp_path / "b.txt").write_bytes(bytes(range(256)) * 9)
    with pytest.raises(stoker.DataError, match="no kind of data set"):
        read(tmp_path / "b.txt")


def test_public_texts():
    paths = [*shared("ptb").glob("*.txt*"), *shared("tinyshakespeare").glob("*.txt*")]
    assert {path.parent.name for path in paths} == {"ptb", "tinyshakespeare"}
    for path in paths:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert read(path) == data.decode().splitlines()
