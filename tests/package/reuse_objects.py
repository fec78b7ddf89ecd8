"""A compiler launcher that takes objects from the main build, which has compiled them already.

Usage: reuse_objects.py BUILD LOG COMPILER ARGUMENT...

An object is taken only if BUILD made it with the same options, and once the preprocessor has found
every header by this command's own paths. Any other is compiled, and its name is added to LOG.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

# All but paths and warnings.
AFFECTS_THE_CODE = re.compile(r"-([DUOfgm]|std=).*")


def output_of(command):
    return Path(command[command.index("-o") + 1])


def identity_of(command):
    """The target, the end of the object's path, and the options. None names the build's place."""
    output = output_of(command)
    target = next((part for part in output.parts if part.endswith(".dir")), None)
    return target, output.parts[-2:], sorted(filter(AFFECTS_THE_CODE.fullmatch, command[1:]))


def twin_in(build, command):
    for entry in json.loads((build / "compile_commands.json").read_text()):
        theirs = shlex.split(entry["command"])
        if identity_of(theirs) == identity_of(command):
            return build / output_of(theirs)
    return None


def main(build, log, *command):
    if (twin := twin_in(Path(build), command)) is None:
        with open(log, "a") as file:
            print(output_of(command), file=file)
        return subprocess.call(command)
    status = subprocess.call([*command, "-E"])
    if status == 0:
        shutil.copyfile(twin, output_of(command))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
