"""Writes other tools' databases with the packages that those tools use."""

import io
import tarfile

import lmdb
import msgpack
import msgpack_numpy
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorboard.summary.writer.record_writer import RecordWriter

import stoker

# The published schemas, as "label type name number", with "packed" for a packed repeated field.
SCHEMAS = {
    "Datum": "int32 channels 1; int32 height 2; int32 width 3; bytes data 4; int32 label 5;"
    "repeated float float_data 6; bool encoded 7",
    "TensorProto": "repeated int64 dims 1; int32 data_type 2; packed float float_data 3;"
    "packed int32 int32_data 4; bytes byte_data 5; repeated bytes string_data 6; string name 7;"
    "packed double double_data 9; packed int64 int64_data 10",
    "TensorProtos": "repeated TensorProto protos 1",
    "BytesList": "repeated bytes value 1",
    "FloatList": "packed float value 1",
    "Int64List": "packed int64 value 1",
    "Feature": "BytesList bytes_list 1; FloatList float_list 2; Int64List int64_list 3",
    "FeatureEntry": "string key 1; Feature value 2",
    "Features": "repeated FeatureEntry feature 1",
    "FeatureList": "repeated Feature feature 1",
    "FeatureListEntry": "string key 1; FeatureList value 2",
    "FeatureLists": "repeated FeatureListEntry feature_list 1",
    "Example": "Features features 1; FeatureLists feature_lists 2",
}


def compile_schemas():
    file = descriptor_pb2.FileDescriptorProto(name="schemas.proto")
    for message_name, fields in SCHEMAS.items():
        message = file.message_type.add(name=message_name)
        for *label, kind, name, number in map(str.split, fields.split(";")):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if label else field.LABEL_OPTIONAL
            if label == ["packed"]:
                field.options.packed = True
            if kind in SCHEMAS:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


Datum, TensorProtos, Example = map(compile_schemas(), ["Datum", "TensorProtos", "Example"])


def encoded(picture, kind="PNG"):
    file = io.BytesIO()
    picture.save(file, kind)
    return file.getvalue()


def write_lmdb(path, entries, subdir=False, **options):
    """A value that is a dict becomes a named database."""
    with (
        lmdb.open(str(path), 2**28, subdir, max_dbs=32, lock=False, sync=False, **options) as file,
        file.begin(write=True) as transaction,
    ):
        for key, value in entries.items():
            if isinstance(value, dict):
                database = file.open_db(key, transaction)
                for inner_key, inner_value in value.items():
                    transaction.put(inner_key, inner_value, db=database)
            else:
                transaction.put(key, value)
    return path


def to_msgpack(value):
    return msgpack.packb(value, default=msgpack_numpy.encode, use_bin_type=True)


def write_tensorpack(path, points, dumps=to_msgpack, key=b"%08d", listed=True, **options):
    entries = {key % number: dumps(point) for number, point in enumerate(points)}
    if listed:
        entries[b"__keys__"] = dumps(list(entries))
    return write_lmdb(path, entries, **options)


def torchrecord_record(picture, label):
    pixels = {"dims": picture.size, "data_type": 3, "byte_data": picture.tobytes()}
    digits = {"data_type": 3, "byte_data": b"%d" % label}
    return TensorProtos(protos=[pixels, digits]).SerializeToString()


def write_torchrecord(path, records, count=1, padded=True, separate=False):
    shards = {}
    for number in range(count):
        part = records[number * len(records) // count : (number + 1) * len(records) // count]
        width = len(str(len(part))) if padded else 1
        shards[f"db{number}"] = {b"%0*d" % (width, at): record for at, record in enumerate(part)}
    if not separate:
        return write_lmdb(path, {name.encode(): shard for name, shard in shards.items()}, True)
    path.mkdir()
    for name, shard in shards.items():
        write_lmdb(path / name, shard, True)
    return path


def write_caffe(path, datums, names=None):
    names = names or [b"cats/%d.jpg" % number for number in range(len(datums))]
    entries = {
        b"%08d_%s" % (number, names[number]): Datum(**datum).SerializeToString()
        for number, datum in enumerate(datums)
    }
    return write_lmdb(path, entries, True)


def feature(values):
    values = values if isinstance(values, list) else [values]
    kinds = {bytes: "bytes_list", float: "float_list", int: "int64_list"}
    return {kinds[type(values[0])]: {"value": values}} if values else {}


def example(features, sequences=None):
    entries = [{"key": name, "value": feature(values)} for name, values in features.items()]
    message = Example(features={"feature": entries})
    for name, steps in (sequences or {}).items():
        message.feature_lists.feature_list.add(key=name, value={"feature": map(feature, steps)})
    return message.SerializeToString()


def write_tfrecord(path, records, opener=open):
    with opener(path, "wb") as file:
        writer = RecordWriter(file)
        for record in records:
            writer.write(record)
    return path


def write_tar(path, members, mode="w", **options):
    with tarfile.open(path, mode, **options) as archive:
        for name, contents in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(contents)
            archive.addfile(header, io.BytesIO(contents))
    return path


def count_damage_found(path, file, offsets):
    """Changes one byte at a time and reads everything, which must work or raise an error that names
    the file. Returns how often it raised."""
    assert list(stoker.open(path))
    sound, messages = file.read_bytes(), []
    rng = np.random.default_rng(0)
    for offset in offsets:
        damaged = bytearray(sound)
        damaged[offset] ^= int(rng.integers(1, 256))
        file.write_bytes(damaged)
        try:
            list(stoker.open(path))
        except stoker.DataError as error:
            messages.append(str(error))
    file.write_bytes(sound)
    assert [message for message in messages if str(path) not in message] == []
    return len(messages)
