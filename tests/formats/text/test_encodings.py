"""Text is UTF-8 unless its byte order mark or `encoding=` says otherwise."""

import codecs
import os

import pytest
from helpers import STOKER, column, photo, run, run_json

import stoker

WESTERN = ["Dear reader,", "the café is open", "à bientôt"]
JAPANESE = ["I am a cat", "吾輩は猫である", "名前はまだ無い \\ ~ 表 ｶﾅ"]


def write(path, lines, encoding, end="\n", mark=b""):
    path.write_bytes(mark + end.join(lines).encode(encoding))
    return path


def read(path, **options):
    return [sample["text"] for sample in stoker.open(path, **options)]


@pytest.mark.parametrize(
    ("names", "lines"),
    [
        ("cp1252 Windows-1252 latin-1 latin1 ISO-8859-1 iso8859_15 mac_roman cp437", WESTERN),
        ("shift_jis Shift-JIS sjis cp932 euc_jp UTF8 utf-8-sig utf_8_sig", JAPANESE),
        ("utf-16 UTF-16LE utf-16-le utf_16_be utf-32 utf-32-le utf-32-be gb18030", JAPANESE),
        ("iso2022_jp", JAPANESE[:2]),
        ("koi8_r cp1251", ["Кошка спит"]),
        ("euc-kr cp949", ["고양이"]),
        ("cp1255", ["שלום"]),  # iconv holds its last letter back.
    ],
)
def test_the_names_that_people_type(tmp_path, names, lines):
    for name in names.split():
        assert read(write(tmp_path / "a.txt", lines, name), encoding=name) == lines, name


@pytest.mark.parametrize("name", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_needs_no_option_and_overrules_it(tmp_path, name):
    path = write(tmp_path / "a.txt", JAPANESE, name, mark="\ufeff".encode(name))
    assert read(path) == read(path, encoding="cp1252") == JAPANESE


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "lines"), [("cp1252", WESTERN), ("shift_jis", JAPANESE)])
def test_other_bytes_are_refused_with_their_line(tmp_path, name, lines, end):
    path = write(tmp_path / "a.txt", lines, name, end)
    for options in [{}, {"format": "list"}, {"encoding": "ascii"}]:
        with pytest.raises(stoker.DataError, match=r"a\.txt, line 2: expected .*encoding="):
            read(path, **options)


@pytest.mark.parametrize("name", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_not_guessed(tmp_path, name):
    path = write(tmp_path / "a.txt", WESTERN, name)
    for options in [{}, {"format": "text"}, {"encoding": "utf-16"}]:
        with pytest.raises(stoker.Error, match=r"a\.txt.*encoding="):
            read(path, **options)


@pytest.mark.parametrize("damage", [b"\0\xd8a\0", b"a"])
def test_damage_far_into_a_file_is_named(tmp_path, damage):
    path = write(tmp_path / "a.txt", JAPANESE * 20_000, "utf-16-le", "\r\n", codecs.BOM_UTF16_LE)
    path.write_bytes(path.read_bytes() + damage)
    with pytest.raises(stoker.DataError, match=r"a\.txt, line 60000: expected UTF-16LE"):
        read(path)


@pytest.mark.parametrize("name", ["klingon", "utf-8//IGNORE", "-"])
def test_an_unknown_encoding(tmp_path, name):
    with pytest.raises(stoker.UsageError, match=f"unknown encoding '{name}'.*'shift_jis'"):
        read(write(tmp_path / "a.txt", WESTERN, "utf-8-sig"), encoding=name)


def test_a_list_and_class_names_in_the_commands(tmp_path):
    (tmp_path / "写真").mkdir()
    photo(4, 4).save(tmp_path / "写真/表.png")
    path = write(tmp_path / "a.csv", ["path,label", "写真\\表.png,猫"], "shift_jis", "\r\n")
    assert "--encoding" in run(STOKER, "info", path, status=1).stderr
    assert run_json(STOKER, "info", path, "--encoding", "shift_jis")["classes"] == ["猫"]
    names = write(tmp_path / "names.txt", ["犬", "猫"], "shift_jis")
    run(STOKER, "pack", path, tmp_path / "a.stk", "--encoding", "shift_jis", "--classes", names)
    assert column(stoker.open(tmp_path / "a.stk"), "label") == [1]
    with pytest.raises(stoker.UsageError, match="'encoding' does not apply"):
        stoker.open(tmp_path / "a.stk", encoding="shift_jis")


def test_class_folders_are_decoded_and_file_names_are_kept(tmp_path):
    folder = tmp_path / "set" / os.fsdecode("猫".encode("shift_jis"))
    folder.mkdir(parents=True)
    photo(4, 4).save(folder / os.fsdecode(b"\xe9.png"))
    with pytest.raises(stoker.DataError, match=r"the folder '\\x94L': .*encoding="):
        stoker.open(tmp_path / "set")
    flow = stoker.open(tmp_path / "set", encoding="shift_jis")
    assert (flow.classes, column(flow, "label")) == (["猫"], [0])
    stoker.unpack(flow, tmp_path / "out")
    assert (tmp_path / "out/_x94L/_xe9.png").exists()
