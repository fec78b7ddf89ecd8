"""S3, Google Cloud Storage, Azure and web servers, through obstore."""

import base64
import email.utils
import errno
import functools
import html
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from obstore import exceptions, store as stores

from stoker._base.stores.client import Client, Entry, Failure, Info, Page, StaleError, Target, below

_CHUNK = 1 << 20
_PAGE = 1000
_PART = 16 << 20
# A listing and a large upload are many requests behind one call, so obstore has to repeat those.
_RETRIES_WITHIN_CALL = 4
_S3_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


def _version_of(meta: Any) -> str:
    """As libcurl's transport spells it, which may take over in a forked child."""
    if tag := meta["e_tag"]:
        return str(tag).removeprefix("W/").strip('"')
    modified = meta.get("last_modified")
    if modified is None or modified.timestamp() == 0:
        return ""
    return email.utils.formatdate(modified.timestamp(), usegmt=True)


def _entry_of(meta: Any, start: int) -> Entry:
    return meta["path"][start:], False, meta["size"], _version_of(meta)


def _page_of(objects: Sequence[Any], start: int) -> Page | None:
    """A folder's entries among the next objects below it, if those tell them."""
    entries = [_entry_of(meta, start) for meta in objects if meta["path"][start:]]
    names = [entry[0] for entry in entries]
    folders = {name.partition("/")[0] for name in names if "/" in name}
    files = [entry for entry in entries if "/" not in entry[0]]
    is_last = len(objects) < _PAGE
    # obstore drops the slash of a subfolder's marker, which then looks like an empty file.
    if any(entry[2] == 0 for entry in files) or (
        not is_last and (folders or names != sorted(names))
    ):
        return None
    return files + [(name, True, 0, "") for name in folders], "" if is_last else objects[-1]["path"]


def _explain(error: BaseException) -> Failure:
    """obstore has few types of exceptions, and tells the rest in words."""
    if isinstance(error, OSError) and error.errno:
        return Failure("errno", str(error.strerror), error.errno)
    text, _, debug = str(error).partition("\n\nDebug source:")

    def field(name: str) -> str:
        found = re.search(f"<{name}>([^<]*)<", text)
        return html.unescape(found[1]) if found else ""

    if "/latest/api/token" in text or "/metadata/identity/" in text or "computeMetadata" in text:
        detail = (
            "there are no keys in the environment, and the machine's role did not give any; for "
            "public data set AWS_SKIP_SIGNATURE, GOOGLE_SKIP_SIGNATURE or AZURE_SKIP_SIGNATURE"
        )
        return Failure("unreachable", detail)
    if "redirect without LOCATION" in text or field("Code") == "AuthorizationHeaderMalformed":
        return Failure("status", field("Region"), 400, "WrongRegion")
    if field("Code") == "NoSuchUpload":  # It was completed, and the answer was lost.
        return Failure("cut", "the upload ended without an answer")
    if status := re.search(r"status code: (\d{3})", text):
        return Failure("status", field("Message"), int(status[1]), field("Code"))
    if field("Code"):
        return Failure("status", field("Message"), 200, field("Code"))
    if "InvalidCertificate" in debug:
        return Failure("errno", "the server's certificate is not trusted", errno.EIO)
    if kind := re.search(r"HttpError \{\s*kind: (\w+)", debug):
        if kind[1] == "Connect" or re.search(r"Error\(\s*Connect,", debug):
            return Failure("unreachable", "could not connect")
        if kind[1] == "Timeout":
            return Failure("stalled", "nothing came in time")
        if "kind: Builder" not in debug and "kind: Redirect" not in debug:
            return Failure("cut", "the connection was cut")
    if isinstance(error, NotImplementedError | exceptions.NotSupportedError):
        return Failure("errno", text, errno.EOPNOTSUPP)
    return Failure(
        "errno", text, errno.ENOENT if isinstance(error, FileNotFoundError) else errno.EIO
    )


def _lacks_bucket(error: BaseException) -> bool:
    return _explain(error).code in ("NoSuchBucket", "ContainerNotFound")


def _has_no_s3_keys() -> bool:
    """obstore does not know the variable that forbids asking the machine for its role."""
    may_ask_machine = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "true"
    return not may_ask_machine and not any(map(os.environ.get, _S3_CREDENTIALS))


def _certificates(variable: str) -> dict[str, bytes]:
    file = os.environ.get(variable)
    return {"root_certificate": Path(file).read_bytes()} if file else {}


class _Client:
    blocks_signals = True

    def __init__(self, for_forked_child: Callable[[], Client | str]) -> None:
        self.for_forked_child = for_forked_child
        self._lock = threading.Lock()  # Making a store takes long enough for all threads to try.
        self._cached = functools.lru_cache(maxsize=256)(self._configured)
        self._known_roots: set[str] = set()

    def explain(self, error: BaseException) -> Failure:
        return _explain(error)

    def _split(self, target: Target) -> tuple[str, str]:
        """What tells the stores apart, and the key."""
        raise NotImplementedError

    def _make(self, root: str, options: dict[str, Any], retries: Any) -> Any:
        raise NotImplementedError

    def _configured(self, root: str, seconds: float, retries: int) -> Any:
        options = {
            "connect_timeout": timedelta(seconds=seconds * 0.75),
            "read_timeout": timedelta(seconds=seconds),
            "timeout": timedelta(days=1),
        }
        backoff = {"init_backoff": timedelta(seconds=0.05), "max_backoff": timedelta(seconds=1)}
        return self._make(root, options, {"max_retries": retries, "backoff": backoff})

    def _find(self, target: Target, patience: int = 1, retries: int = 0) -> tuple[Any, str]:
        root, key = self._split(target)
        with self._lock:
            return self._cached(root, target.stall_seconds * patience, retries), key

    def head(self, target: Target) -> Info | None:
        store, key = self._find(target)
        if not key:
            return None
        root = self._split(target)[0]
        try:
            meta = store.head(key)
        except Exception as error:
            is_missing = isinstance(error, FileNotFoundError)
            if is_missing and root in self._known_roots:
                return None
            if not is_missing and _explain(error).number not in (400, 401, 403):
                raise
            # The answer to HEAD has no body, which would tell the cause.
            self._raise_unless_missing(store, key)
            if not is_missing:
                raise
            meta = None
        self._known_roots.add(root)
        return None if meta is None else (meta["size"], _version_of(meta))

    @staticmethod
    def _raise_unless_missing(store: Any, key: str) -> None:
        try:
            store.get(key, options={"range": (0, 1)})
        except FileNotFoundError as error:
            if _lacks_bucket(error):
                raise

    def get(self, target: Target, version: str, offset: int, size: int) -> Iterator[bytes]:
        store, key = self._find(target)
        try:
            result = store.get(key, options={"range": (offset, offset + size)})
        except exceptions.GenericError as error:
            if _explain(error).number == 416:
                raise StaleError from None
            raise
        self._check_version(result.meta, version, offset + size)
        yield from result.stream(_CHUNK)

    @staticmethod
    def _check_version(meta: Any, version: str, end: int) -> None:
        if meta["size"] < end or (version and _version_of(meta) not in (version, "")):
            raise StaleError

    def put(self, target: Target, contents: bytes, is_absent: bool, version: str) -> str | None:
        has_parts = len(contents) > _PART and not is_absent and not version
        # obstore counts the time that a request takes to send as silence.
        patience = 8 if has_parts else 1 << (len(contents) >> 22).bit_length()
        store, key = self._find_object(target, patience, _RETRIES_WITHIN_CALL * has_parts)
        mode: Any = "create" if is_absent else "overwrite"
        try:
            if version:
                mode = {"e_tag": f'"{version}"'}
            if version and isinstance(store, stores.GCSStore):  # Which compares generations.
                meta = store.head(key)
                if _version_of(meta) != version:
                    return None
                mode["version"] = meta["version"]
            options = {"use_multipart": has_parts, "chunk_size": _PART, "max_concurrency": 8}
            return _version_of(store.put(key, contents, mode=mode, **options))
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError) as error:
            is_conflict = _explain(error).code == "ConditionalRequestConflict"
            if mode == "overwrite" or is_conflict or _lacks_bucket(error):
                raise
        except FileNotFoundError as error:
            if not version or _lacks_bucket(error):
                raise
        return None

    def _find_object(self, target: Target, patience: int = 1, retries: int = 0) -> tuple[Any, str]:
        """Without a key, the same request would make or remove the bucket."""
        store, key = self._find(target, patience, retries)
        if not key:
            raise IsADirectoryError(errno.EISDIR, "it is a bucket")
        return store, key

    def page(self, target: Target, token: str) -> Page:
        """obstore lists a folder's own entries only all at once, but all that is below it in pages.

        So we take such pages for as long as they say the same. A token is the last key so far.
        """
        store, key = self._find(target)
        start = len(key) + 1 if key else 0
        if isinstance(store, stores.S3Store | stores.GCSStore):
            chunks = store.list(key or None, offset=token or None, chunk_size=_PAGE)
            if (page := _page_of(next(iter(chunks), []), start)) is not None:
                return page
        store = self._find(target, retries=_RETRIES_WITHIN_CALL)[0]
        listed = store.list_with_delimiter(key or None)
        folders = [(path[start:], True, 0, "") for path in listed["common_prefixes"]]
        files = [_entry_of(meta, start) for meta in listed["objects"] if meta["path"] > token]
        return [entry for entry in folders + files if entry[0]], ""  # A marker has no name.

    def remove(self, target: Target) -> None:
        store, key = self._find_object(target)
        try:
            store.delete(key)
        except FileNotFoundError as error:
            if _lacks_bucket(error):
                raise

    def copy(self, target: Target, source: Target) -> bool:
        root, key = self._split(source)
        if root != self._split(target)[0]:
            return False
        store, to = self._find_object(target, patience=8)
        try:
            store.copy(key, to)
        except exceptions.GenericError as error:
            if _explain(error).code in ("InvalidRequest", "EntityTooLarge", "NotImplemented"):
                return False  # As for an object of more than 5 GB.
            raise
        return True


class BucketClient(_Client):
    """With the settings and credentials that obstore finds by itself."""

    def explain(self, error: BaseException) -> Failure:
        failure = _explain(error)
        is_unsigned = failure.code == "AccessDenied" and _has_no_s3_keys()
        return failure._replace(code="Unsigned") if is_unsigned else failure

    def _split(self, target: Target) -> tuple[str, str]:
        scheme, _, rest = target.url.partition("://")
        bucket, _, key = rest.partition("/")
        if not bucket:
            raise OSError(errno.EINVAL, f"expected a bucket, as in {scheme}://bucket/folder")
        return f"{'gs' if scheme == 'gcs' else scheme}://{bucket}", key

    def _make(self, root: str, options: dict[str, Any], retries: Any) -> Any:
        config: dict[str, Any] = {}
        if root.startswith("s3"):
            options |= _certificates("AWS_CA_BUNDLE")
            config = {"unsigned_payload": True, "disable_bulk_delete": True}
            if _has_no_s3_keys():
                config["skip_signature"] = True
        options["allow_http"] = True  # Only an endpoint that the user has set can be such.
        make: Any = stores.from_url
        return make(root, client_options=options, retry_config=retries, **config)


class MountedClient(_Client):
    """A user's own store, whose root the prefix stands for."""

    def __init__(
        self, for_forked_child: Callable[[], Client | str], prefix: str, store: Any
    ) -> None:
        super().__init__(for_forked_child)
        self._prefix, self._store = prefix, store

    def _split(self, target: Target) -> tuple[str, str]:
        return "", below(self._prefix, target.uri)

    def _make(self, root: str, options: dict[str, Any], retries: Any) -> Any:
        """A copy with our timeouts and retries, where the user has chosen none."""
        if not hasattr(self._store, "client_options"):
            return self._store
        arguments, keywords = self._store.__getnewargs_ex__()
        keywords["client_options"] = options | (self._store.client_options or {})
        keywords["retry_config"] = self._store.retry_config or retries
        return type(self._store)(*arguments, **keywords)


class WebClient(_Client):
    """For a system without libcurl."""

    def _split(self, target: Target) -> tuple[str, str]:
        parts = urlsplit(target.url)
        if "%" in parts.path:  # obstore would escape a key in its own way, and void a signature.
            return target.url, ""
        return parts._replace(path="/").geturl(), parts.path[1:]

    def _make(self, root: str, options: dict[str, Any], retries: Any) -> Any:
        parts = urlsplit(root)
        login, _, host = parts.netloc.rpartition("@")
        headers = {"accept-encoding": "identity"}
        if login:
            both = unquote_to_bytes(login if ":" in login else login + ":")
            headers["authorization"] = "Basic " + base64.b64encode(both).decode()
        options |= {"allow_http": parts.scheme == "http", "default_headers": headers}
        chosen: Any = options | _certificates("SSL_CERT_FILE")
        url = parts._replace(netloc=host).geturl()
        return stores.HTTPStore.from_url(url, client_options=chosen, retry_config=retries)

    def head(self, target: Target) -> Info | None:
        store, key = self._find(target)
        # An address that is signed for GET refuses HEAD, and a server may know no ranges.
        for options in ({"head": True}, {"range": (0, 1)}, {}):
            try:
                result = store.get(key, options=options)
                break
            except FileNotFoundError:
                return None
            except exceptions.BaseError as error:
                failure = _explain(error)
                is_final = failure.kind == "errno" or failure.number in (
                    400,
                    401,
                    403,
                    405,
                    416,
                    501,
                )
                if not options or not is_final:
                    raise
        is_page = result.attributes.get("Content-Type", "").startswith("text/html")
        if is_page and not unquote(urlsplit(target.url).path).endswith((".html", ".htm")):
            return None  # It is about a folder.
        return result.meta["size"], _version_of(result.meta)

    def get(self, target: Target, version: str, offset: int, size: int) -> Iterator[bytes]:
        try:
            yield from super().get(target, version, offset, size)
            return
        except exceptions.BaseError as error:
            if "RangeNotSupported" not in str(error) and "NotPartial" not in str(error):
                raise
        store, key = self._find(target)
        result = store.get(key)
        self._check_version(result.meta, version, offset + size)
        for chunk in result.stream(_CHUNK):
            yield chunk[max(offset, 0) : offset + size]
            offset -= len(chunk)
            if offset + size <= 0:
                break

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OSError(errno.EOPNOTSUPP, "a web server can only be read, file by file")

    put = page = remove = copy = _refuse
