"""Audio files, against the `wave` module and `soundfile`."""

import struct
import tarfile
import wave

import numpy as np
import pytest
import soundfile
from helpers import assert_same, column, shared

import stoker


def write_sound(path, frames=300, channels=1, rate=16000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    sound = np.random.default_rng(frames).uniform(-1, 1, (frames, channels))
    soundfile.write(path, sound, rate, **({"format": "WAV"} | options))
    return path


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        *({"subtype": name} for name in ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"]),
        *({"subtype": name} for name in ["DOUBLE", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM"]),
        {"format": "WAVEX"},
        {"format": "RF64"},
        {"endian": "BIG"},
    ],
    ids=str,
)
def test_every_encoding_whole_and_cut_short(tmp_path, channels, options):
    path = write_sound(tmp_path / "no extension", channels=channels, rate=44100, **options)
    (sample,) = stoker.open(tmp_path)
    assert (list(sample), sample["sample_rate"]) == (["audio", "sample_rate"], 44100)
    expected = soundfile.read(path, dtype="float32")[0]
    np.testing.assert_array_equal(sample["audio"], expected, strict=True)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(stoker.DataError, match="no extension: damaged WAV: the file is truncated"):
        list(stoker.open(tmp_path))


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("FLAC", "PCM_16"), ("FLAC", "PCM_24"), ("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", None)],
)
def test_compressed_formats_whole_and_cut_short(tmp_path, capfd, channels, kind, subtype):
    path = write_sound(tmp_path / "no extension", 20000, channels, format=kind, subtype=subtype)
    (sample,) = stoker.open(tmp_path)
    expected, rate = soundfile.read(path, dtype="float32")
    assert (sample["sample_rate"], len(sample["audio"])) == (rate, 20000)
    np.testing.assert_allclose(sample["audio"], expected, atol=1e-5, strict=True)
    whole = path.read_bytes()
    for size in (len(whole) - 5, len(whole) * 3 // 4, len(whole) // 2, 40):
        path.write_bytes(whole[:size])
        with pytest.raises(stoker.DataError, match=f"(?i)no extension: damaged.* {kind}"):
            list(stoker.open(tmp_path))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", ["FLAC", "MP3"])
def test_id3_tags_are_passed_over(tmp_path, kind):
    plain = write_sound(tmp_path / f"a.{kind}", 5000, format=kind).read_bytes()
    tagged = b"ID3\3\0\0\0\0\1\0" + bytes(128) + plain + b"TAG" + bytes(125)
    (tmp_path / f"b.{kind}").write_bytes(tagged)
    first, second = stoker.open(tmp_path)
    assert_same([first], [second])


def test_an_mp3_that_states_no_length_is_read_to_its_end(tmp_path):
    # Its first frames are its largest, so an estimate from them would fall short.
    sound = np.concatenate([np.random.default_rng(0).uniform(-1, 1, 4000), np.zeros(60000)])
    soundfile.write(
        tmp_path / "a.mp3", sound, 16000, bitrate_mode="VARIABLE", compression_level=0.5
    )
    whole = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "a.mp3").write_bytes(whole[whole.index(whole[:2], whole.index(b"LAME") + 36) :])
    (sample,) = stoker.open(tmp_path)
    assert 64000 <= len(sample["audio"]) < 67000


def test_a_flac_that_states_no_length_is_read_to_its_end(tmp_path):
    data = bytearray(write_sound(tmp_path / "a.flac", 20000, format="FLAC").read_bytes())
    data[22:26] = bytes(4)
    (tmp_path / "b.flac").write_bytes(data)
    first, second = stoker.open(tmp_path)
    assert_same([first], [second])


@pytest.mark.parametrize("kind", ["FLAC", "OGG"])
def test_damage_that_a_checksum_shows_is_an_error(tmp_path, kind):
    path = write_sound(tmp_path / f"a.{kind}", 60000, format=kind)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)
    with pytest.raises(stoker.DataError, match="damaged"):
        list(stoker.open(tmp_path))


def test_a_chain_of_ogg_streams_is_not_cut_to_its_first(tmp_path):
    path = write_sound(tmp_path / "a.ogg", format="OGG")
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(stoker.DataError, match="several streams"):
        list(stoker.open(tmp_path))


def test_a_file_written_to_a_pipe_has_no_length(tmp_path):
    data = bytearray(write_sound(tmp_path / "a.wav").read_bytes())
    for at in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, at, 0xFFFFFFFF)
    (tmp_path / "b.wav").write_bytes(data)
    first, second = stoker.open(tmp_path)
    assert_same([first], [second])


def test_classes_and_lists_batch_and_pack(tmp_path):
    write_sound(tmp_path / "set/no/a.WAV", 100)
    write_sound(tmp_path / "set/yes/b c.wav", 200)
    (tmp_path / "list.csv").write_text("file;label\nset\\no\\a.WAV;no\nset\\yes\\b c.wav;yes\n")
    flow = stoker.open(tmp_path / "set")
    assert flow.classes == ["no", "yes"]
    (batch,) = flow.batch(2, pad={"audio": 0})
    assert (batch["audio"].shape, batch["label"].tolist()) == ((2, 200), [0, 1])
    stoker.pack(tmp_path / "list.csv", tmp_path / "a.stk")
    assert_same(stoker.open(tmp_path / "a.stk"), stoker.open(tmp_path / "set"))


def test_nist_sphere_is_read_unless_it_is_cut_short_or_compressed(tmp_path):
    sound = np.random.default_rng(0).integers(-(2**15), 2**15, (500, 2), np.int16)
    soundfile.write(tmp_path / "SX1.WAV", sound, 16000, format="NIST")
    (sample,) = stoker.open(tmp_path)
    np.testing.assert_array_equal(sample["audio"], sound / 2**15)
    assert sample["sample_rate"] == 16000

    whole = (tmp_path / "SX1.WAV").read_bytes()
    shortened = whole.replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")
    for contents, cause in [(whole[:-2], "truncated"), (whole[:99], "header"), (shortened, "sph2")]:
        (tmp_path / "SX1.WAV").write_bytes(contents)
        with pytest.raises(stoker.DataError, match=f"SX1.WAV.*{cause}"):
            list(stoker.open(tmp_path))


def test_other_files_are_named_and_can_be_skipped(tmp_path):
    write_sound(tmp_path / "set/good.wav")
    write_sound(tmp_path / "set/a.aiff", format="AIFF")
    (tmp_path / "set/b.wav").touch()
    (tmp_path / "set/c.wav").write_bytes(b"RIFF\4\0\0\0WAVE")
    skipped = stoker.pack(tmp_path / "set", tmp_path / "a.stk", skip_bad=True).skipped
    causes = ["a.aiff: AIFF audio is not supported", "b.wav: the file is empty", "c.wav: damaged"]
    assert all(cause in line for cause, line in zip(causes, skipped, strict=True))


def test_the_spoken_digits(tmp_path):
    with tarfile.open(shared("fsdd.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    paths = sorted((tmp_path / "fsdd/recordings").iterdir())
    (tmp_path / "list.txt").write_text("".join(f"{path} {path.name[0]}\n" for path in paths))
    assert np.bincount(column(stoker.open(tmp_path / "list.txt"), "label")).tolist() == [150] * 10
    for path, sample in zip(paths, stoker.open(tmp_path / "fsdd/recordings"), strict=True):
        with wave.open(str(path)) as file:
            expected = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
            assert sample["sample_rate"] == file.getframerate()
        np.testing.assert_array_equal(sample["audio"], expected)
