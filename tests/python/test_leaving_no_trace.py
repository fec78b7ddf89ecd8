"""Importing Stoker and looping over a flow leave the process as it was, and it exits well."""

import subprocess

import pytest
from helpers import photo, python_script, run

EXIT = """
    import sys, threading, time
    import numpy as np
    import stoker
    from stoker import image

    case, path, delay = sys.argv[1:]
    started = threading.Event()

    def slow(sample):
        started.set()
        while case == "busy":
            np.ones((300, 300)) @ np.ones((300, 300))
        time.sleep(600 if case == "stuck" else 0)
        return sample

    class Lingering:
        # It lets go of the GIL while the interpreter is being finalized.
        def __del__(self, sleep=time.sleep, seconds=float(delay)):
            sleep(seconds)

    photos = stoker.open_images([path] * 3).map(slow, threads=2)
    if case == "decoding":
        photos = stoker.open_images([path] * 3)
    loop = iter(photos.map(image.RandomApply([image.GaussianBlur(9)], p=1)).prefetch(threads=2))
    if case == "decoding":
        next(loop)
    else:
        threading.Thread(target=next, args=[loop], daemon=True).start()
        started.wait()
    sys.lingering = Lingering()
    print("done")
"""


@pytest.mark.parametrize("case", ["decoding", "busy", "stuck"])
def test_the_exit_status_is_0_whatever_threads_are_doing(tmp_path, case):
    photo(64, 64).resize((5000, 5000) if case == "decoding" else (64, 64)).save(tmp_path / "a.jpg")
    command = [*python_script(tmp_path, EXIT), case, tmp_path / "a.jpg"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    scripts = [subprocess.Popen([*command, delay], **pipes) for delay in ("0", "0.3", "2")]
    results = [(script.communicate(timeout=300)[0], script.returncode) for script in scripts]
    assert results == [("done\n", 0)] * 3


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
