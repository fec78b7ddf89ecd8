"""Times how soon a script ends after Ctrl-C, while it waits for a function that takes minutes."""

import os
import signal
import subprocess
import sys
import time

SCRIPT = """
import os, signal, time, stoker

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.

def stuck(sample):
    os.write(1, b"stuck\\n")
    time.sleep(600)

items = stoker.from_items(range(100), fields="id")
list({flow})
"""

FLOWS = {
    "in a function": "items.map(stuck)",
    "on threads": "items.map(stuck, threads=2)",
    "in worker processes": "items.map(stuck, processes=2)",
    "in a stream": "stoker.from_iterable(lambda: map(stuck, range(9)))",
}


def seconds_to_end(flow: str) -> float:
    command = [sys.executable, "-c", SCRIPT.format(flow=flow)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
    ) as process:
        assert process.stdout is not None
        if not process.stdout.readline():
            sys.exit(f"{flow} failed")
        start = time.perf_counter()
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
        return time.perf_counter() - start


def main() -> None:
    print("\nSeconds from Ctrl-C to the end of the process, the worst of 5; the target is 1.")
    for name, flow in FLOWS.items():
        print(f"{name:<36}{max(seconds_to_end(flow) for _ in range(5)):>10.2f}")


if __name__ == "__main__":
    main()
