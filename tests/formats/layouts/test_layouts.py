"""What VOC, YOLO, Cityscapes and SVMlight have in common."""

import shutil

import pytest
from helpers import assert_same
from layout_writers import put, voc_xml, write_layouts

import stoker


def test_each_reads_alike_by_name_from_memory_and_from_a_pack(tmp_path):
    names = write_layouts(tmp_path / "all")
    store = f"memory://{tmp_path.name}"
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        uri = f"{store}/{file.relative_to(tmp_path)}"
        stoker.file_system_of(store).put(uri, file.read_bytes())
    for at, (name, format) in enumerate(names.items()):
        flow = stoker.open(tmp_path / "all" / name)
        stoker.pack(flow, tmp_path / f"{at}.stk")
        for other in (
            stoker.open(f"{store}/all/{name}", format=format),
            stoker.open(tmp_path / f"{at}.stk"),
        ):
            assert other.classes == flow.classes
            assert_same(other, flow)


@pytest.mark.parametrize("format", ["voc", "yolo", "cityscapes", "svmlight"])
def test_each_refuses_noise(tmp_path, format):
    (tmp_path / "noise").write_bytes(bytes(range(1, 256)) * 9)
    for path in tmp_path, tmp_path / "noise":
        with pytest.raises(stoker.Error, match=tmp_path.name):
            stoker.open(path, format=format)


def test_a_position_holds_in_a_copy_and_packing_notices_new_annotations(tmp_path):
    names = write_layouts(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for name in names:
        position = stoker.open(tmp_path / "a" / name).state_dict()
        stoker.open(tmp_path / "b" / name).load_state_dict(position)
    for name, file, text in [
        ("yolo", "train/labels/b.txt", "0 0.5 0.5 1 1\n"),
        ("VOCdevkit", "VOC2012/Annotations/b.xml", voc_xml([("cat", (1, 1, 2, 2), 0)])),
    ]:
        stoker.pack(tmp_path / "a" / name, tmp_path / f"{name}.stk")
        put(tmp_path / "a" / name / file, text)
        with pytest.raises(stoker.UsageError, match="a different pack"):
            stoker.pack(tmp_path / "a" / name, tmp_path / f"{name}.stk")
