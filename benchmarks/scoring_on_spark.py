"""Times frames.predict against Spark's predict_batch_udf, on two executors of one core.

Both run the same torch model at the same batch size, keep a column of ids, and write to Spark's
sink that discards. Both are told the output's type. The clock runs from the call to the job's end,
after two rounds of warm-up. The peer gets the model from its per-worker cache, and for photos the
faster of two ways to decode. On vectors it also runs with Spark's columnar input to Python switched
off, which is faster for a Parquet scan.
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as arrow
import pyarrow.parquet as parquet
import torch
from PIL import Image
from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import DataFrame, SparkSession, types
from torch import nn
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from in_frames import WIDTH, vectors
from local_spark import start_spark
from models import mlp
from stoker import frames, image
from timing import find_images, report, verdict

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SCORES = types.ArrayType(types.FloatType())
FILES, VECTORS, PHOTOS = 4, 200_000, 6000
WARM_UP_ROUNDS = 2
COLUMNAR_INPUT = "spark.sql.execution.arrow.pythonUDF.columnarInput.enabled"
predict = partial(frames.predict, inputs="x", keep="id", outputs={"output": ("float32", [10])})


def small_network() -> nn.Module:
    layers = nn.Conv2d(3, 16, 8, 8), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


def with_pillow(file: bytes) -> Any:
    return Image.open(io.BytesIO(file)).convert("RGB")


def with_torchvision(file: bytes) -> Any:
    return decode_image(torch.frombuffer(bytearray(file), dtype=torch.uint8), ImageReadMode.RGB)


def peers_function(model: nn.Module, decode: Any = None) -> Callable[[Any], Any]:
    crop = v2.Compose([v2.Resize(256), v2.CenterCrop(224), v2.ToImage()])
    scale = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, True)])

    @torch.inference_mode()
    def score(inputs: Any) -> Any:
        if decode is None:
            return model(torch.from_numpy(inputs)).numpy()
        return model(torch.stack([scale(crop(decode(file))) for file in inputs])).numpy()

    return score


def peer(rows: DataFrame, make: Any, **options: Any) -> Callable[[], DataFrame]:
    function = predict_batch_udf(make, return_type=SCORES, **options)
    return lambda: rows.select(function("x").alias("output"), "id")


def write_files(table: arrow.Table, folder: Path) -> str:
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), FILES)):
        part = table[rows[0] : rows[-1] + 1]
        parquet.write_table(part, folder / f"{number}.parquet", row_group_size=len(part) // 4)
    return str(folder)


def peer_by_rows(spark: SparkSession, plan: Callable[[], DataFrame]) -> DataFrame:
    spark.conf.set(COLUMNAR_INPUT, False)
    return plan()


def contest(
    name: str, count: int, rounds: int, contenders: dict[str, Callable[[], DataFrame]]
) -> dict[str, float]:
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(WARM_UP_ROUNDS + rounds):
        for contender, plan in contenders.items():
            start = time.perf_counter()
            frame = plan()
            frame.write.format("noop").mode("overwrite").save()
            rates[contender].append(count / (time.perf_counter() - start))
            frame.sparkSession.conf.unset(COLUMNAR_INPUT)
    return report(name, {contender: values[WARM_UP_ROUNDS:] for contender, values in rates.items()})


def score_vectors(spark: SparkSession, folder: Path, rounds: int) -> None:
    path, model = write_files(vectors(VECTORS), folder), mlp().eval()
    rows = spark.read.parquet(path)
    ours = partial(predict, model=model, batch_size=1024)
    theirs = partial(peers_function, model)
    contenders = {
        "Stoker, ParquetFiles": lambda: ours(frames.ParquetFiles(path, spark=spark)),
        "Stoker, DataFrame": lambda: ours(rows),
        "predict_batch_udf": peer(rows, theirs, batch_size=1024, input_tensor_shapes=[[WIDTH]]),
    }
    by_rows = partial(peer_by_rows, spark, contenders["predict_batch_udf"])
    contenders["predict_batch_udf, by rows"] = by_rows
    files, frame, *others = contest("784 floats, an MLP", VECTORS, rounds, contenders).values()
    verdict("ParquetFiles against predict_batch_udf", files / max(others), 2)
    verdict("A DataFrame against predict_batch_udf", frame / max(others), 1)


def score_photos(spark: SparkSession, photos: Path, folder: Path, rounds: int) -> None:
    files = [path.read_bytes() for path in find_images(photos)[:PHOTOS]]
    table = arrow.table({"id": range(PHOTOS), "x": [files[n % len(files)] for n in range(PHOTOS)]})
    spark.conf.set("spark.sql.parquet.columnarReaderBatchSize", 256)
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 128)
    path, model = write_files(table, folder), small_network().eval()
    rows = spark.read.parquet(path)
    operations = [image.Resize(256), image.CenterCrop(224), image.ToTensor(MEAN, STD)]
    ours = partial(predict, model=model, operations=operations, batch_size=32)
    contenders = {
        "Stoker, ParquetFiles": lambda: ours(frames.ParquetFiles(path, spark=spark)),
        "Stoker, DataFrame": lambda: ours(rows),
    }
    for name, decode in [("Pillow", with_pillow), ("decode_image", with_torchvision)]:
        theirs = partial(peers_function, model, decode)
        contenders[f"predict_batch_udf, {name}"] = peer(rows, theirs, batch_size=32)
    read, frame, *others = contest("JPEGs, a small network", PHOTOS, rounds, contenders).values()
    verdict("ParquetFiles against predict_batch_udf", read / max(others), 2)
    verdict("A DataFrame against predict_batch_udf", frame / max(others), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder with JPEG files anywhere below")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["vectors", "photos"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, start_spark() as spark:
        if arguments.only != "photos":
            score_vectors(spark, Path(folder) / "vectors", arguments.rounds)
        if arguments.only != "vectors":
            score_photos(spark, arguments.folder, Path(folder) / "photos", arguments.rounds)


if __name__ == "__main__":
    main()
