"""libcurl and obstore against a real S3 server, held to the contract of object_store.h."""

import errno
import os
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import STOKER, run
from object_storage import REGION, free_port

import stoker
from stoker import _core

DATA = random.Random(0).randbytes(3 << 20)


def s3():
    """The store for the environment as it is now."""
    return _core.store_of_scheme("s3")


@pytest.fixture
def store(transport, monkeypatch):
    monkeypatch.setenv("STOKER_STALL_SECONDS", "0.3")
    return s3()


def names_in(store, folder):
    return sorted(name + "/" * is_folder for name, is_folder, *_ in store.list(folder))


def lead_to(monkeypatch, endpoint):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", endpoint)


def test_unusual_keys_are_the_same_for_boto3(store, server, bucket):
    for name in ["a b", "a+b", "a=b&c", "100%", "%41", "a#b", "a?b=c", "ü/猫", "~*'(<>)@:,;$"]:
        folder = f"{bucket}/in {name}"
        uri = f"{folder}/x{name.replace('/', '')}"
        version = store.put(uri, [b"ab", b"", b"cd"])
        assert server.read(uri) == b"abcd"
        assert store.head(uri) == (4, version)
        assert store.get(uri, version, 1, 2) == b"bc"
        assert store.list(folder) == [(uri.rpartition("/")[2], False, 4, version)]
        assert store.copy(uri, uri + " copy")
        store.remove(uri)
        store.remove(uri)
        assert store.head(uri) is None
        assert server.read(uri + " copy") == b"abcd"
    assert store.head(server.write(f"{bucket}/empty", b""))[0] == 0


@pytest.fixture(scope="module")
def crowded(server):
    """More than a page of names."""
    folder = f"s3://{server.make_bucket()}/crowded"
    names = [f"{index}.png" for index in range(1010)] + ["cats/"]
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(lambda name: server.write(f"{folder}/{name}", b"x" * ("." in name)), names)
        )
    return folder, sorted(names)


def test_a_listing_has_each_entry_once_although_pages_fail(transport, crowded, proxy):
    folder, names = crowded
    proxy.fail_next("503", "cut", "429", matching="continuation-token|start-after")
    assert names_in(s3(), folder) == names
    assert [request.fault for request in proxy.requests() if request.fault] == ["503", "cut", "429"]


def test_subfolders_are_listed_without_going_through_them(transport, server, crowded, proxy):
    bucket = crowded[0].rpartition("/")[0]
    server.write(f"{bucket}/z/deep/a", b"x")
    server.write(f"{bucket}/z/b", b"x")
    assert names_in(s3(), bucket) == ["crowded/", "z/"]
    assert len(proxy.requests()) <= 2
    assert names_in(s3(), f"{bucket}/z") == ["b", "deep/"]


def test_markers_of_folders_are_no_files(store, server, bucket):
    for key in ["data/", "data/cats/", "data/cats/a.png", "data/empty/", "data/zero", "database"]:
        server.write(f"{bucket}/{key}", b"")
    assert names_in(store, f"{bucket}/data") == ["cats/", "empty/", "zero"]
    assert names_in(store, f"{bucket}/data/cats") == ["a.png"]
    assert names_in(store, bucket) == ["data/", "database"]
    for folder in ["data/empty", "dat", "database"]:
        assert store.list(f"{bucket}/{folder}") == []
    assert store.head(f"{bucket}/data") is None
    assert store.head(bucket) is None


def test_a_bucket_is_never_taken_for_an_object(store, server, bucket):
    for action in (store.remove, lambda uri: store.put(uri, [b""])):
        with pytest.raises(stoker.IoError, match="it is a bucket"):
            action(bucket)
    assert server.keys(bucket) == []


def test_conditions(store, server, bucket):
    uri = f"{bucket}/lock"
    first = store.put(uri, [b"1"], is_absent=True)
    assert store.put(uri, [b"2"], is_absent=True) is None
    second = store.put(uri, [b"3"], version=first)
    assert second not in (None, first)
    assert store.put(uri, [b"4"], version=first) is None
    assert server.read(uri) == b"3"


def test_a_write_whose_answer_was_lost_is_no_lost_race(store, server, proxy, bucket):
    uri = f"{bucket}/lock"
    proxy.fail_next("lost", "lost", matching="PUT")
    first = store.put(uri, [b"mi", b"ne"], is_absent=True)
    assert first == store.head(uri)[1]
    proxy.fail_next("lost", matching="PUT")
    assert store.put(uri, [b"next"], version=first) == store.head(uri)[1]
    proxy.fail_next("lost", matching="PUT")
    assert store.put(uri, [b"late"], version=first) is None
    assert server.read(uri) == b"next"


def test_a_large_object_goes_up_in_parts_that_fail_alone(transport, server, proxy, bucket):
    pieces = [b"odd", *[DATA] * 11]
    proxy.fail_next("503", "cut", matching="partNumber=2")
    version = s3().put(f"{bucket}/large", pieces)
    assert server.read(f"{bucket}/large") == b"".join(pieces)
    assert s3().head(f"{bucket}/large")[1] == version
    assert len([request for request in proxy.requests() if "partNumber" in request.path]) == 3 + 2


def test_a_large_write_keeps_its_condition(transport, server, proxy, bucket):
    uri = f"{bucket}/large"
    proxy.fail_next("lost", matching="POST.*uploadId|PUT [^?]*$")
    assert s3().put(uri, [DATA] * 6, is_absent=True) == s3().head(uri)[1]
    assert s3().put(uri, [b"other", *[DATA] * 6], is_absent=True) is None
    assert "Uploads" not in server.client.list_multipart_uploads(Bucket=bucket[5:])


def test_a_read_goes_on_from_where_it_stopped(store, server, proxy, bucket):
    uri = server.write(f"{bucket}/a", DATA * 3)
    version = store.head(uri)[1]
    proxy.clear()
    proxy.fail_next("cut", "500", "stall", "408", "429")
    assert store.get(uri, version, 5, len(DATA) * 3 - 6) == (DATA * 3)[5:-1]
    starts = [int(request.range[6:].partition("-")[0]) for request in proxy.requests()]
    assert 5 == starts[0] < starts[1] == starts[2] < starts[-1]


def test_a_replaced_object_is_stale(store, server, bucket):
    uri = server.write(f"{bucket}/a", b"0123456789")
    version = store.head(uri)[1]
    for contents in (b"abcdefghij", b"short"):
        server.write(uri, contents)
        with pytest.raises(stoker.IoError, match="was replaced") as caught:
            store.get(uri, version, 6, 2)
        assert caught.value.errno == errno.ESTALE


def test_many_threads_get_through_faults(store, server, proxy, bucket):
    def use(index):
        uri, contents = f"{bucket}/many/{index}", DATA[index : index + 200_000]
        version = store.put(uri, [contents], is_absent=True)
        return store.get(uri, version, 0, len(contents)) == contents

    proxy.fail(0.15)
    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(use, range(64)))
    assert len(store.list(f"{bucket}/many")) == 64
    assert len({request.fault for request in proxy.requests()}) > 4


def test_connections_are_kept_across_threads(transport, server, proxy, bucket):
    uri = server.write(f"{bucket}/a", DATA)
    for _ in range(10):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(s3().get, uri, "", 0, 1000).result()
    assert len({request.connection for request in proxy.requests()}) <= 2


@pytest.mark.slow
def test_an_outage_is_waited_for_up_to_a_limit(store, server, proxy, bucket, monkeypatch):
    uri = server.write(f"{bucket}/a", b"abc")
    store.head(uri)
    proxy.outage(True)
    threading.Timer(2.2, proxy.outage, [False]).start()  # Longer than a first request would wait.
    assert store.get(uri, "", 0, 3) == b"abc"

    monkeypatch.setenv("STOKER_RETRY_SECONDS", "0.2")
    proxy.fail(1, ["503"])
    with pytest.raises(stoker.IoError, match=r"/a: gave up after \d attempts.*HTTP 503") as caught:
        s3().head(uri)
    assert caught.value.errno == errno.EHOSTUNREACH


@pytest.mark.slow
def test_a_wrong_endpoint_is_not_waited_for(transport, monkeypatch):
    monkeypatch.delenv("STOKER_RETRY_SECONDS")
    lead_to(monkeypatch, f"http://127.0.0.1:{free_port()}")
    with pytest.raises(stoker.IoError, match="without any answer; check the address or endpoint"):
        s3().head("s3://bucket/a")


def test_what_is_missing_is_named(store, bucket):
    with pytest.raises(FileNotFoundError, match=f"{bucket}/a: there is no such object"):
        store.get(f"{bucket}/a", "", 0, 1)
    for action in (
        *(store.head, store.list, store.remove),
        lambda uri: store.put(uri, [b""], version="1"),
    ):
        with pytest.raises(FileNotFoundError, match="s3://absent/a: there is no such bucket"):
            action("s3://absent/a")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("AWS_ACCESS_KEY_ID", "unknown-key", "does not know the key in AWS_ACCESS_KEY_ID"),
        ("AWS_SECRET_ACCESS_KEY", "wrong-secret", "check AWS_SECRET_ACCESS_KEY"),
        ("AWS_SESSION_TOKEN", "wrong-token", "AWS_SESSION_TOKEN was refused"),
        ("AWS_REGION", "us-west-1", f"in the region {REGION}; set AWS_REGION"),
        ("STOKER_STALL_SECONDS", "soon", "STOKER_STALL_SECONDS: expected a positive number"),
    ],
)
def test_wrong_settings_are_named(store, server, bucket, monkeypatch, variable, value, message):
    uri = server.write(f"{bucket}/a", b"abc")
    assert store.head(uri)
    monkeypatch.setenv(variable, value)
    with pytest.raises(stoker.Error, match=message) as caught:
        s3().head(uri)
    assert "wrong-" not in str(caught.value)
    assert caught.value.__cause__ is None


def test_without_keys_only_public_buckets_open(transport, server, bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    public = server.write(f"s3://{server.make_bucket(public=True)}/a", b"abc")
    assert s3().get(public, "", 0, 3) == b"abc"
    with pytest.raises(PermissionError, match="no keys were sent; set AWS_ACCESS_KEY_ID"):
        s3().head(f"{bucket}/a")


def test_a_session_token_with_fewer_rights(transport, server, bucket, monkeypatch):
    allowed = '{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::*"}'
    keys = server.connect(server.endpoint, "sts").assume_role(
        RoleArn="arn:minio:iam:::role/reader",
        RoleSessionName="reader",
        Policy=f'{{"Version": "2012-10-17", "Statement": [{allowed}]}}',
    )["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
    uri = server.write(f"{bucket}/a", b"abc")
    assert s3().get(uri, "", 0, 3) == b"abc"
    with pytest.raises(PermissionError, match=f"{uri}: Access Denied"):
        s3().put(uri, [b""])


def test_a_forked_child_reads_and_leaves_its_parent_whole(store, server, bucket):
    uri = server.write(f"{bucket}/a", DATA)
    version = store.head(uri)[1]
    if (child := os.fork()) == 0:
        try:
            signal.alarm(20)
            os._exit(store.get(uri, version, 0, len(DATA)) != DATA)
        finally:
            os._exit(2)
    assert store.get(uri, version, 0, len(DATA)) == DATA
    assert os.waitpid(child, 0)[1] == 0
    assert store.get(uri, version, 0, len(DATA)) == DATA


@pytest.mark.parametrize("fault", ["stall", "503"])
def test_a_signal_ends_any_wait(transport, proxy, bucket, monkeypatch, fault):
    def interrupt():
        while not proxy.requests():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setenv("STOKER_STALL_SECONDS", "1000")
    monkeypatch.setenv("STOKER_RETRY_SECONDS", "1000")
    proxy.fail(1, [fault])
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            s3().head(f"{bucket}/a")
    finally:
        signal.signal(signal.SIGINT, usual)


def test_a_program_ends_while_threads_are_reading(transport, server, proxy, bucket):
    uri = server.write(f"{bucket}/a", DATA)
    proxy.fail(0.1, ["stall"])
    program = f"""if True:
        import sys, threading
        if {transport == "libcurl"}:
            sys.modules["obstore"] = None
        from stoker import _core
        reads = threading.Semaphore(0)
        def read():
            while _core.store_of_scheme("s3").get({uri!r}, "", 0, {len(DATA)}):
                reads.release()
        for _ in range(16):
            threading.Thread(target=read, daemon=True).start()
        for _ in range(20):
            reads.acquire()
        sys.exit(3)
    """
    assert run(sys.executable, "-c", program, status=3).stderr == ""


def test_the_command_refuses_keys_in_an_address():
    for uri in ("s3://key:very-secret@bucket/a", "s3://key:very/secret@bucket/a"):
        errors = run(STOKER, "info", uri, status=1).stderr
        assert "belong in the environment" in errors
        assert "very" not in errors
