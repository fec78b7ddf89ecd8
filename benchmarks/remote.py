"""Times a remote flow against the local one, in images for each second of CPU time.

Two server processes are on loopback, and their CPU time counts together with the client's. Each
timing is of one whole loop, from its start to its end. The bytes are compared first.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

import stoker
from stoker import image, remote

TARGET = 0.85
OUTPUTS = ["float32", "uint8", "float32, sent as floats", "float32, RandAugment"]


def flow_of(source: Path, output: str, passes: int) -> stoker.DataFlow:
    to_tensor = (
        image.ToTensor(dtype="uint8")
        if output == "uint8"
        else image.ToTensor(image.imagenet_mean, image.imagenet_std)
    )
    more = [image.RandAugment()] if output.endswith("RandAugment") else []
    steps = image.RandomResizedCrop(224), image.RandomFlip(), *more, to_tensor
    photos = stoker.open(source) if source.suffix == ".stk" else stoker.open_images(source)
    flow = photos.shuffle().repeat(passes).map(*steps).batch(64)
    # After a stage that follows batch, a server no longer knows that the floats are levels.
    return flow.select("image") if output.endswith("floats") else flow


def serve(pipe: Connection, source: Path, output: str, passes: int) -> None:
    with remote.serve(flow_of(source, output, passes)) as server:
        pipe.send(server.uri)
        while pipe.recv():
            pipe.send(time.process_time())


@contextmanager
def two_servers(source: Path, output: str, passes: int) -> Iterator[list[Connection]]:
    context = multiprocessing.get_context("spawn")
    pipes = [context.Pipe() for _ in range(2)]
    processes = [
        context.Process(target=serve, args=(far, source, output, passes), daemon=True)
        for _, far in pipes
    ]
    for process, (_, far) in zip(processes, pipes, strict=True):
        process.start()
        far.close()
    yield [near for near, _ in pipes]
    for process, (near, _) in zip(processes, pipes, strict=True):
        near.send(False)
        process.join()


def clocks(servers: list[Connection]) -> tuple[float, float, float]:
    """The CPU time of the servers and of this process, and the wall-clock time."""
    for server in servers:
        server.send(True)
    return sum(server.recv() for server in servers), time.process_time(), time.perf_counter()


def seconds_an_image(flow: stoker.DataFlow, epoch: int, servers: list[Connection]) -> list[float]:
    before = clocks(servers)
    count = sum(len(batch["image"]) for batch in flow.epoch(epoch))
    return [(end - start) / count for start, end in zip(before, clocks(servers), strict=True)]


def compare(source: Path, output: str, arguments: argparse.Namespace) -> float:
    local = flow_of(source, output, arguments.passes)
    rounds = []
    with two_servers(source, output, arguments.passes) as servers:
        served = remote.connect([server.recv() for server in servers], expected=local)
        for _, one, other in zip(range(8), served.epoch(0), local.epoch(0), strict=False):
            assert one["image"].tobytes() == other["image"].tobytes()
        for epoch in range(arguments.rounds):
            _, alone, alone_wall = seconds_an_image(local, epoch, [])
            there, here, wall = seconds_an_image(served, epoch, servers)
            rounds.append((alone, there + here, here, alone / (there + here), alone_wall / wall))
    alone, together, here, ratio, by_clock = map(statistics.median, zip(*rounds, strict=True))
    ratios = [one[3] for one in rounds]
    print(
        f"{'pack' if source.suffix == '.stk' else 'folder':<8}{output:<25}{1 / alone:>7.0f}"
        f"{1 / together:>8.0f}{ratio:>7.2f}{min(ratios):>6.2f}-{max(ratios):.2f}{by_clock:>10.2f}"
        f"{1e6 * here:>11.0f}",
        flush=True,
    )
    return float(ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder with images anywhere below")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--passes", type=int, default=20, help="over the images, in each loop")
    parser.add_argument("--sources", nargs="+", choices=["folder", "pack"], default=None)
    arguments = parser.parse_args()
    print(f"{'':<33}  local  remote  ratio      range  by clock  client us")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sources or ["folder", "pack"]:
            source = arguments.folder
            if name == "pack":
                source = Path(scratch) / "photos.stk"
                stoker.pack(stoker.open_images(arguments.folder), source, progress=False)
            worst = min([compare(source, output, arguments) for output in OUTPUTS][:2])
            outcome = "met" if worst >= TARGET else "missed"
            print(f"float32 and uint8 from a {name}: the target of {TARGET}x is {outcome}.")


if __name__ == "__main__":
    main()
