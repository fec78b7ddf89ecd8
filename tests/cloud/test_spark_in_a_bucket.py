"""Packing and training on Spark, with a bucket in the place of a shared folder."""

import os
import sys

import pytest
from helpers import column, python_script, run

import stoker

PROGRAM = """
    import sys

    import programs
    import stoker.spark
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false"}
    settings["spark.driver.extraJavaOptions"] = "-XX:TieredStopAtLevel=1"
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    columns = "id", "array_repeat(float(id / 12), 4) as x", "int(id % 2) as label"
    frame = spark.range(12, numPartitions=2).selectExpr(*columns)
    stoker.spark.pack(frame, f"{sys.argv[1]}/pack")
    options = {"batch_size": 4, "workers": 1, "epochs": 2, "run_dir": f"{sys.argv[1]}/run"}
    stoker.spark.fit(frame, programs.small_network, **options)
"""


@pytest.mark.slow
def test_spark_packs_and_trains_into_a_bucket(tmp_path, server, bucket):
    environment = os.environ | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    result = run(*python_script(tmp_path, PROGRAM), bucket, env=environment, cwd=tmp_path)
    assert column(stoker.open(f"{bucket}/pack")) == list(range(12))
    assert server.keys(f"{bucket}/pack.parts") == []
    assert stoker.load_safetensors(stoker.last_weights(f"{bucket}/run")).metadata["step"] == "6"
    assert "Epoch 2/2" in result.stderr
