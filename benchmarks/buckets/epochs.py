"""Stoker's side: times epochs of the training recipe in this process, and prints a JSON object."""

import argparse
import json
import re
import time
from pathlib import Path

import stoker
from stoker import image

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def make_flow(arguments: argparse.Namespace) -> stoker.DataFlow:
    data = stoker.open(arguments.path, cache=stoker.Cache(max_bytes=arguments.cache_bytes))
    steps = image.RandomResizedCrop(224), image.RandomFlip(), image.ToTensor(MEAN, STD)
    flow = data.shuffle(**arguments.shuffle).map(*steps).batch(64)
    return flow.shard(*arguments.shard) if arguments.shard else flow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--shuffle", type=json.loads, default={})
    parser.add_argument("--shard", type=int, nargs=2)
    parser.add_argument("--cache-bytes", type=int)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--model-rate", type=float, help="images a second that a GPU would take")
    arguments = parser.parse_args()
    start, cpu_start = time.perf_counter(), time.process_time()
    flow = make_flow(arguments)
    count, first_batch, peaks = 0, 0.0, []
    for epoch in range(arguments.epochs):
        for batch in flow.epoch(epoch):
            first_batch = first_batch or time.perf_counter() - start
            count += len(batch["image"])
            if arguments.model_rate:
                time.sleep(len(batch["image"]) / arguments.model_rate)
        peaks.append(peak_megabytes())
    rate, cpu = count / (time.perf_counter() - start), (time.process_time() - cpu_start) / count
    print(json.dumps({"rate": rate, "cpu": cpu, "first_batch": first_batch, "peaks": peaks}))


if __name__ == "__main__":
    main()
