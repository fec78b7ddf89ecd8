"""Every kind of source gives the same samples after `pack` and `unpack`."""

import gzip
import json
import pickle
import struct
import wave

import numpy as np
import pytest
from database_writers import (
    encoded,
    example,
    to_msgpack,
    torchrecord_record,
    write_caffe,
    write_tar,
    write_tensorpack,
    write_tfrecord,
    write_torchrecord,
)
from helpers import photo, scene, write_classes
from PIL import Image

import stoker

PIXELS = np.stack([photo(6, 8, seed) for seed in range(3)])
FILES = [encoded(Image.fromarray(pixels), "JPEG") for pixels in PIXELS]
SOURCES = {}


def source(write):
    """`write` fills a folder, and returns the flow over it."""
    SOURCES[write.__name__] = write
    return write


@source
def class_folders(folder):
    return stoker.open(write_classes(folder, 2, suffix=".jpg"))


@source
def unlabelled_images_of_every_format(folder):
    for seed, suffix in enumerate(["jpg", "png", "webp", "bmp", "tiff", "gif", "ppm"]):
        photo(6, 8, seed).save(folder / f"a.{suffix}")
    return stoker.open(folder)


@source
def images_with_paths(folder):
    return stoker.open_images(write_classes(folder, 1))


@source
def image_list(folder):
    write_classes(folder / "images", 1)
    (folder / "lists").mkdir()
    lines = ["../images/red/0.png,b", "../images/blue/0.png,a", "../images/red/0.png,a"]
    (folder / "lists/train.csv").write_text("\n".join(lines))
    return stoker.open(folder / "lists/train.csv")


@source
def turned_images_with_masks(folder):
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    for number, levels in enumerate([PIXELS[0, ..., 0], PIXELS[1, ..., 0].astype(np.uint16) * 9]):
        photo(6, 8, number).save(folder / f"images/{number}.jpg", exif=exif)
        Image.fromarray(levels).save(folder / f"masks/{number}.png")
    return stoker.open(folder)


@source
def coco(folder):
    images = [{"id": at, "file_name": f"{at}.jpg", "height": 6, "width": 8} for at in range(2)]
    for entry in images:
        (folder / entry["file_name"]).write_bytes(FILES[entry["id"]])
    shape = {"bbox": [1, 1, 4, 3], "segmentation": [[1, 1, 5, 1, 5, 4]], "keypoints": [2, 2, 1]}
    annotation = {"id": 1, "image_id": 0, "category_id": 2, "area": 6, "iscrowd": 0, **shape}
    categories = [{"id": 2, "name": "cat"}]
    contents = {"images": images, "annotations": [annotation], "categories": categories}
    (folder / "instances.json").write_text(json.dumps(contents))
    return stoker.open(folder / "instances.json")


@source
def audio(folder):
    for channels in (1, 2):
        (folder / f"class {channels}").mkdir()
        with wave.open(str(folder / f"class {channels}/a.wav"), "wb") as file:
            file.setparams((channels, 2, 8000, 0, "NONE", ""))
            file.writeframes(PIXELS.tobytes())
    return stoker.open(folder)


@source
def npy_file(folder):
    np.save(folder / "a.npy", PIXELS.astype(">f2"))
    return stoker.open(folder / "a.npy")


@source
def npy_folder(folder):
    for number, pixels in enumerate(PIXELS):
        np.save(folder / f"{number}.npy", pixels[number:])
    return stoker.open(folder)


@source
def npy_columns(folder):
    np.save(folder / "x.npy", PIXELS)
    np.save(folder / "labels.npy", [3, 1, 2])
    return stoker.open(folder)


@source
def npz(folder):
    np.savez_compressed(folder / "a.npz", image=PIXELS, name=["a", "é", ""], raw=[b"\xff"] * 3)
    return stoker.open(folder / "a.npz")


@source
def text(folder):
    (folder / "a.txt").write_text('So it was said, "once upon a time".\n\nAnd it was so, café.\n')
    return stoker.open(folder / "a.txt")


@source
def cifar(folder):
    records = np.random.default_rng(0).integers(0, 10, (3, 3073), np.uint8)
    records.tofile(folder / "data_batch_1.bin")
    (folder / "batches.meta.txt").write_text("\n".join("abcdefghij"))
    return stoker.open(folder, split="train")


@source
def idx(folder):
    images = struct.pack(">4I", 0x803, 3, 6, 8) + PIXELS[..., 0].tobytes()
    (folder / "t-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (folder / "t-labels-idx1-ubyte").write_bytes(struct.pack(">2I3B", 0x801, 3, 7, 8, 9))
    return stoker.open(folder / "t-images-idx3-ubyte.gz")


@source
def torchrecord(folder):
    records = [torchrecord_record(photo(6, 8, label), label) for label in range(3)]
    return stoker.open(write_torchrecord(folder / "db", records, 2))


@source
def tensorpack_msgpack(folder):
    points = [[file, 1, [np.ones(1), np.ones(2)]] for file in FILES]
    return stoker.open(write_tensorpack(folder / "db", points, to_msgpack))


@source
def tensorpack_pickle(folder):
    points = [[pixels, 1, 0.1] for pixels in PIXELS]
    return stoker.open(write_tensorpack(folder / "db", points, pickle.dumps))


@source
def caffe(folder):
    size = {"channels": 3, "height": 6, "width": 8}
    datums = [{**size, "data": pixels.tobytes(), "label": 2} for pixels in PIXELS]
    return stoker.open(write_caffe(folder / "db", datums))


@source
def tfrecord(folder):
    records = [
        example({"image/encoded": file, "xs": [0.1] * at, "names": [b"a"] * at}, {"steps": [1, 2]})
        for at, file in enumerate(FILES)
    ]
    return stoker.open(write_tfrecord(folder / "a", records, gzip.open))


@source
def tfrecord_with_lists_of_bytes(folder):
    records = [example({"frames": FILES[:count]}) for count in range(3)]
    return stoker.open(write_tfrecord(folder / "a", records))


@source
def webdataset(folder):
    files = {"jpg": FILES[0], "mask.png": encoded(photo(6, 8).convert("P")), "cls": b"1"}
    files |= {"json": b"{}", "bin": b"\0"}
    members = {f"{key}.{extension}": file for key in "ab" for extension, file in files.items()}
    return stoker.open(write_tar(folder / "a.tar", members))


@source
def compressed_pack(folder):
    stoker.pack(stoker.from_items([scene(0), scene(3)]), folder / "a", compress=["image", "mask"])
    return stoker.open(folder / "a")


@source
def unpacked(folder):
    stoker.unpack(stoker.from_items([scene(0), scene(3)]), folder)
    return stoker.open(folder)


def fields_in(pack):
    return [(field.name, field.kind, field.type) for field in stoker.pack_info(pack).fields]


@pytest.mark.parametrize("write", SOURCES.values(), ids=SOURCES)
def test_pack_then_unpack_gives_the_same_samples(tmp_path, write):
    (tmp_path / "source").mkdir()
    flow = write(tmp_path / "source")
    stoker.pack(flow, tmp_path / "pack")
    assert stoker.unpack(tmp_path / "pack", tmp_path / "out").samples == len(flow) > 1
    again = stoker.open(tmp_path / "out")
    assert again.classes == flow.classes
    for found, expected in zip(again, flow, strict=True):
        assert list(found) == list(expected)
        for name, value in expected.items():
            pairs = zip(found[name], value, strict=True) if isinstance(value, list) else None
            for left, right in pairs or [(found[name], value)]:
                assert type(left) is type(right)
                np.testing.assert_array_equal(left, right, err_msg=name, strict=True)
    stoker.pack(again, tmp_path / "again")
    assert fields_in(tmp_path / "again") == fields_in(tmp_path / "pack")
