"""Where a data set from object storage is kept on the local disk."""

from dataclasses import KW_ONLY, dataclass

from stoker._base.values import PathLike


@dataclass(frozen=True)
class Cache:
    """A folder that holds what `open` reads from object storage. It is shared by all who name it.

    Args:
        folder: By default STOKER_CACHE_DIR, or else "stoker/objects" in the user's cache folder.
        max_bytes: The most that its files take together. By default STOKER_CACHE_BYTES, or else
            half of the room that the disk has for it.

    Example:
        >>> cache = stoker.Cache("scratch", max_bytes=2**37)
    """

    folder: PathLike | None = None
    _: KW_ONLY
    max_bytes: int | None = None
