"""Importing Stoker and looping over a flow leave the process as it was, and it exits well."""

import pytest
from helpers import photo, python_script, run

EXIT = """
    import os, sys, threading, time
    import numpy as np
    import stoker
    from stoker import image

    case, small, huge, patience = sys.argv[1:]
    started = threading.Event()

    def slow(sample):
        started.set()
        while case == "busy":
            np.ones((300, 300)) @ np.ones((300, 300))
        time.sleep(600)

    class Lingering:
        # Draws out the interpreter's finalization, until the flow's threads have ended.
        def __init__(self):
            self.sleep, self.list, self.rounds = time.sleep, os.listdir, range(int(patience))
            self.threads = self.list("/proc/self/task")

        def __del__(self):
            for _ in self.rounds:
                if self.list("/proc/self/task") != self.threads:
                    self.sleep(0.01)

    def start():
        photos = stoker.open_images([small, huge]).prefetch(threads=2)
        if case == "decoding":
            loop = iter(photos.map(image.GaussianBlur(9)))
            next(loop)
            time.sleep(0.05)
        else:
            loop = iter(photos.take(1).map(slow, threads=2))
            threading.Thread(target=next, args=[loop], daemon=True).start()
            started.wait()
        return loop

    sys.dropped_last = [Lingering(), start()]  # A list drops its entries from the end.
    print("done")
"""


@pytest.mark.parametrize(("case", "patience"), [("decoding", 6000), ("busy", 30), ("stuck", 30)])
@pytest.mark.slow
def test_the_exit_status_is_0_whatever_threads_are_doing(tmp_path, case, patience):
    paths = [tmp_path / "small.jpg", tmp_path / "huge.jpg"]
    for path, side in zip(paths, (64, 5000), strict=True):
        photo(64, 64).resize((side, side)).save(path)
    for rounds in (0, patience):
        result = run(*python_script(tmp_path, EXIT), case, *paths, rounds)
        assert (result.stdout, result.stderr) == ("done\n", "")


def test_the_process_is_as_it_was(tmp_path):
    photo(8, 8).save(tmp_path / "a.tiff")
    script = """
        import ctypes, ctypes.util, locale, os, random, resource, signal, sys, warnings
        from pathlib import Path
        import numpy as np

        tiff = ctypes.CDLL(ctypes.util.find_library("tiff"))
        setters = [tiff.TIFFSetErrorHandler, tiff.TIFFSetWarningHandler]

        def handler_of(setter):
            setter.restype, setter.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
            handler = setter(None)
            setter(handler)
            return handler

        def settings():
            status = Path("/proc/self/status").read_text().splitlines()
            return {
                "generators": (random.getstate(), repr(np.random.get_state())),
                "libtiff": [handler_of(setter) for setter in setters],
                "signals": [signal.getsignal(number) for number in signal.valid_signals()],
                "masks": [one for one in status if one.startswith(("SigBlk", "SigIgn", "Umask"))],
                "environment": dict(os.environ),
                "scheduling": (os.sched_getscheduler(0), os.sched_getaffinity(0)),
                "files": resource.getrlimit(resource.RLIMIT_NOFILE),
                "hooks": (list(sys.meta_path), sys.excepthook, list(warnings.filters)),
                "locale": locale.setlocale(locale.LC_ALL),
            }

        before = settings()
        import stoker
        assert settings() == before

        def draw(sample):
            return sample | {"draw": random.random() + np.random.random()}

        flow = stoker.open_images([sys.argv[1]] * 4).map(draw).map(draw, processes=1).batch(2)
        assert [batch["image"].shape for batch in flow] == [(2, 8, 8, 3)] * 2
        assert settings() == before, [name for name in before if settings()[name] != before[name]]
    """
    run(*python_script(tmp_path, script), tmp_path / "a.tiff")
