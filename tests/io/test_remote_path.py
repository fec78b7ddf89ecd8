"""RemotePath against pathlib."""

import pytest

import stoker


@pytest.fixture
def remote(tmp_path):
    return stoker.RemotePath(f"memory://{tmp_path.name}/")


def test_it_does_what_a_path_does(tmp_path, remote):
    def use(root):
        file = root / "logs" / "é.txt"
        seen = [file.exists(), file.parent.exists(), file.name, file.suffix]
        file.parent.mkdir(parents=True, exist_ok=True)
        for mode, text in [("a", "zero"), ("w", "one\n"), ("a", "two\n")]:
            with file.open(mode, encoding="utf-8") as opened:
                opened.write(text)
        with file.open("rb") as opened:
            seen.append(opened.readline())
        seen += [file.with_name("b").write_bytes(b"123"), file.read_text("utf-8")]
        seen += [sorted(one.name for one in file.parent.iterdir()), file.is_dir(), root.is_dir()]
        file.unlink()
        with pytest.raises(FileNotFoundError):
            file.read_bytes()
        return seen

    assert use(remote) == use(tmp_path)


def test_a_block_that_fails_stores_nothing(remote):
    with pytest.raises(TypeError), (remote / "a").open("wb") as file:
        file.writelines([b"half", "no bytes"])
    assert not (remote / "a").exists()


def test_it_mends_a_uri_that_pathlib_has_mangled_and_refuses_a_local_path():
    assert str(stoker.RemotePath("memory:/a") / "b") == "memory://a/b"
    with pytest.raises(stoker.UsageError, match="expected a URI"):
        stoker.RemotePath("runs/a")
