"""Splits and shards, for the formats that are written in Python."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from stoker._base.errors import DataError, UsageError
from stoker._core import choose_split, split_words

_SHARD = re.compile(r"(?P<series>.*?)(?<!\d)(?P<number>\d+)[-_]of[-_](?P<count>\d+)")
_MOST_SPLITS = 32


def _without_numbers(name: str) -> str:
    return re.sub(r"([-_.]\d+)*(\.parquet)?$", "", name)


def _split_of(path: str) -> tuple[str, str]:
    """The folders above the outermost name that tells a file's split, and that split, if any."""
    *folders, file = path.split("/")
    above: list[str] = []
    for folder in folders:
        key, is_partition, value = folder.partition("=")
        if is_partition and key.lower() == "split":
            return "", value
        if not is_partition and split_words(folder):
            return "/".join(above), _without_numbers(folder)
        above += [] if is_partition else [folder]
    shard = _SHARD.match(file)
    return "/".join(above), shard["series"].strip("-_.") if shard else "_".join(split_words(file))


def files_of_split(place: str, paths: Sequence[str], wanted: str) -> tuple[list[str], list[str]]:
    """Chooses among paths below `place`, and gives the split that their names say, if any.

    Unless they name several splits all are kept, since a column may still have it.
    """
    found = {path: _split_of(path) for path in paths}
    splits = {split for _, split in found.values()}
    if len(splits) > 1:  # A file that names none, beside others that do, is not part of those.
        for path, (above, split) in found.items():
            found[path] = above, split or _without_numbers(path.partition("/")[0])
        splits = {choose_split(place, sorted({split for _, split in found.values()}), wanted)}
    chosen = [path for path in paths if found[path][1] in splits]
    subsets = sorted({found[path][0] or "." for path in chosen})
    if len(subsets) > 1 and split_words(split := min(splits)):
        raise UsageError(
            f"{place}: the folders {', '.join(map(repr, subsets[:_MOST_SPLITS]))} each have a "
            f"split '{split}'; open one of them"
        )
    return chosen, [split for split in splits if split]


def _check_series(place: str, series: str, count: str, shards: list[tuple[str, str]]) -> None:
    """Each of `shards` is a folder and a number. Several folders may each have the whole series."""
    copies = Counter(int(number) for _, number in shards)
    first = int(0 not in copies and int(count) in copies)
    most = max(copies.values())
    missing = next((one for one in range(first, first + int(count)) if copies[one] < most), None)
    if missing is None:
        return
    complete = {folder for folder, number in shards if int(number) == missing}
    folder, number = next((one for one in shards if one[0] not in complete), shards[0])
    name = posixpath.join(folder, f"{series}{missing:0{len(number)}}-of-{count}")
    raise DataError(
        f"{place}: the shard '{name}' is missing; fetch it, or name the files that are to be read"
    )


def check_shards(place: str, paths: Iterable[str]) -> None:
    """Files named as in "train-00001-of-00003" must all be there, and be of one download."""
    found: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    counts: dict[tuple[str, str], str] = {}
    for folder, file in map(posixpath.split, paths):
        if shard := _SHARD.match(file):
            series, number, count = shard.groups()
            found[series, count].append((folder, number))
            if (other := counts.setdefault((folder, series), count)) != count:
                raise DataError(
                    f"{place}: expected one series of shards, got '{posixpath.join(folder, file)}' "
                    f"beside others of {other}; remove those that are out of date"
                )
    for (series, count), shards in found.items():
        _check_series(place, series, count, shards)
