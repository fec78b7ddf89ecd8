"""Data sets in the layouts of Pascal VOC, YOLO, Cityscapes and SVMlight."""

import numpy as np
from helpers import photo
from PIL import Image

HEIGHT, WIDTH = 24, 32


def put(path, contents):
    """Writes text or a Pillow image, with any missing folders."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, str):
        path.write_text(contents)
    else:
        contents.save(path)
    return path


def put_photos(folder, names):
    for seed, name in enumerate(names.split()):
        put(folder / name, photo(HEIGHT, WIDTH, seed))
    return folder


def label_map(seed, top=21, dtype=np.uint8):
    return Image.fromarray(np.random.default_rng(seed).integers(0, top, (HEIGHT, WIDTH), dtype))


def voc_xml(objects, size=(WIDTH, HEIGHT)):
    """Each object is a name, its four corners as VOC writes them, and whether it is difficult."""

    def box(corners):
        edges = zip(["xmin", "ymin", "xmax", "ymax"], corners, strict=True)
        return "<bndbox>" + "".join(f"<{tag}>{at}</{tag}>" for tag, at in edges) + "</bndbox>"

    hand = f"<part><name>hand</name>{box([2, 2, 3, 3])}</part>"
    entries = "".join(
        f"<object>{hand}<name>{name}</name><difficult>{hard}</difficult>{box(corners)}</object>\n"
        for name, corners, hard in objects
    )
    extents = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n{extents}\n{entries}</annotation>\n"


def write_voc(folder, objects, lists):
    """`objects` has those of each image, and `lists` the ids in each file of ImageSets."""
    for seed, (name, entries) in enumerate(objects.items()):
        put(folder / f"JPEGImages/{name}.jpg", photo(HEIGHT, WIDTH, seed))
        put(folder / f"Annotations/{name}.xml", voc_xml(entries))
    for name, ids in lists.items():
        put(folder / f"ImageSets/{name}.txt", "".join(f"{one}\n" for one in ids))
    return folder


def write_cityscapes(folder, splits, package="gtFine"):
    for number, split in enumerate(splits):
        for seed, city in enumerate(["ulm", "bonn"], 2 * number):
            name = f"{split}/{city}/{city}_{seed:06}_000019"
            put(folder / f"leftImg8bit/{name}_leftImg8bit.png", photo(HEIGHT, WIDTH, seed))
            masks = f"{package}/{name}_{package}"
            put(folder / f"{masks}_labelIds.png", label_map(seed + len(package), 34))
            put(folder / f"{masks}_instanceIds.png", label_map(seed, 33005, np.uint16))
            put(folder / f"{masks}_color.png", photo(HEIGHT, WIDTH))
            put(folder / f"{masks}_polygons.json", "{}")
    return folder


def write_layouts(folder):
    """A tiny data set with one split in each layout. Returns the format of each name."""
    objects = {"a": [("dog", (1, 5, 32, 20), 0)], "b": []}
    write_voc(folder / "VOCdevkit/VOC2012", objects, {"Main/train": "ab"})
    put_photos(folder / "yolo/train/images", "a.png b.png")
    put(folder / "yolo/train/labels/a.txt", "1 0.5 0.5 0.5 0.25\n")
    put(folder / "yolo/data.yaml", "train: ../train/images\nnames: [cat, dog]\n")
    write_cityscapes(folder / "cityscapes", ["train"])
    put(folder / "svmlight/rows", "+1 1:0.5 3:2\n-1 2:7\n")
    return {
        "VOCdevkit": "voc",
        "yolo": "yolo",
        "yolo/data.yaml": "yolo",
        "cityscapes": "cityscapes",
        "svmlight": "svmlight",
        "svmlight/rows": "svmlight",
    }
