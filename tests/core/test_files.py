import pytest

from open_deep_research.core.files import write_atomic


@pytest.mark.parametrize("durable", [False, True])
def test_a_replaced_file_keeps_its_permissions(tmp_path, durable):
    path = tmp_path / "note"
    write_atomic(path, b"old")
    path.chmod(0o600)
    write_atomic(path, [b"n", b"ew"], durable=durable)
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def pieces():
        yield b"half"
        raise OSError("disk full")

    path = tmp_path / "note"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"):
        write_atomic(path, pieces())
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_links_are_replaced_and_never_followed(tmp_path):
    other, path, draft = tmp_path / "other", tmp_path / "note", tmp_path / ".draft"
    other.write_bytes(b"other")
    path.symlink_to(other)
    draft.symlink_to(other)
    write_atomic(path, b"new", draft=draft)
    assert other.read_bytes() == b"other"
    assert path.read_bytes() == b"new"
    assert sorted(tmp_path.iterdir()) == [path, other]
