"""Mutated pickles, for the one parser that is written in Python."""

import collections
import os
import pickle
import pickletools
import random
import signal
import struct
import tracemalloc
import warnings
from contextlib import contextmanager

import numpy as np

import stoker
from stoker._data import pickled

INPUTS = int(os.environ.get("STOKER_FUZZ_INPUTS", "2500"))
SEED = int(os.environ.get("STOKER_FUZZ_SEED", "0"))
MOST_SECONDS, MOST_BYTES = 10, 2**26

GRID = np.arange(24, dtype=">i2").reshape(2, 3, 4)
VALUES = [
    {b"data": np.ones((1, 3072), np.uint8), b"labels": [3], b"filenames": [b"a.png"]},
    [None, True, -1, 2**40, 0.5, "é", b"\xff", bytearray(b"a"), (), (1,), (1, 2, 3, 4)],
    [np.asfortranarray(GRID), GRID.astype("f4").transpose(1, 0, 2), np.zeros((0, 2), bool)],
    collections.OrderedDict(a=np.float32(1), b=np.str_("ab"), c=np.bytes_(b"ab"), d=[GRID] * 2),
]
PYTHON_2 = b"\x80\x02}q\x01(U\x06labels]q\x02(K\x01K\x02eU\x04nameT\x02\0\0\0\xff\xfeu."
SEEDS = [PYTHON_2, *(pickle.dumps(one, protocol) for one in VALUES for protocol in (2, 4, 5))]


def opcodes_of(record):
    """Each with its argument, as bytes."""
    starts = [start for _, _, start in pickletools.genops(record)]
    return [record[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def opcode_for(value):
    return opcodes_of(pickle.dumps(value, 3))[1]


PROGRAMS = list(map(opcodes_of, SEEDS))
WORDS = [
    *dict.fromkeys(opcode for program in PROGRAMS for opcode in program),
    *(opcode.code.encode("latin1") for opcode in pickletools.opcodes),
    *map(opcode_for, [-1, 0, 2**31 - 1, 2**32, 2**63, -(2**63), 2**70, float("nan")]),
    *map(opcode_for, ["", "F", "K", "U0", "S0", "U999999999", "S999999999", "f2", "\ud800"]),
    *(b"\x8e" + struct.pack("<Q", size) for size in (2**31, 2**62, 2**64 - 1)),
    *(b"q\0h\0\x86" * count for count in (4, 26)),  # Each doubles the value before it.
    *(b"S'\\q'\n", b"c\\q\n\\x\n", b"V\\u12\n", b"L" + b"9" * 5000 + b"L\n"),
]


def mutated(chance):
    """Mostly by whole opcodes, since changed bytes seldom get past the tokenizer."""
    program = list(chance.choice(PROGRAMS))
    for _ in range(chance.choice([1, 1, 1, 2, 2, 5])):
        at, donor = chance.randrange(1, len(program) + 1), chance.choice(PROGRAMS)
        start = chance.randrange(len(donor))
        piece = donor[start : start + chance.randint(1, 12)]
        match chance.randrange(8):
            case 0 | 1 | 2:
                program[at : at + 1] = [chance.choice(WORDS)]
            case 3:
                program.insert(at, chance.choice(WORDS))
            case 4:
                del program[at : at + chance.randint(1, 4)]
            case 5:
                program[at : at + chance.choice([0, len(piece)])] = piece
            case 6:
                program[at:at] = program[at : at + chance.randint(1, 4)] * chance.choice([2, 300])
            case 7:
                damaged = bytearray(program[at - 1])
                damaged[chance.randrange(len(damaged))] = chance.randrange(256)
                program[at - 1] = bytes(damaged)
    return b"".join(program)


@contextmanager
def watching():
    def give_up(*_):
        raise AssertionError(f"it takes more than {MOST_SECONDS} s of CPU time")

    before = signal.signal(signal.SIGVTALRM, give_up)
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="error"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
        tracemalloc.stop()


def is_accepted(read, record):
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        read(record)
    except stoker.Error:
        return False
    finally:
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    return True


def read_as_cifar(record):
    """The core then takes the values apart, and checks the arrays."""
    path = "memory://mutated-pickles/test_batch"
    stoker.file_system_of(path).put(path, record)
    try:
        return list(stoker.open(path, format="cifar"))
    finally:
        stoker.file_system_of(path).remove(path)


def test_a_mutated_pickle_is_read_or_refused():
    chance, accepted = random.Random(SEED), 0
    with watching():
        assert all(is_accepted(pickled.load, record) for record in SEEDS)
        assert is_accepted(read_as_cifar, SEEDS[1])
        for number in range(INPUTS):
            record = mutated(chance)
            try:
                if is_accepted(pickled.load, record):
                    accepted += 1
                    is_accepted(read_as_cifar, record)
            except Exception as error:
                error.add_note(f"input {number} of seed {SEED}: {record!r}")
                raise
    assert 0.02 < accepted / INPUTS < 0.9
