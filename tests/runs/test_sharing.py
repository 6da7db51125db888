import errno
from pathlib import Path

import open_deep_research as odr
from open_deep_research.runs.folder import RunFolder

CONTENT = b"tide table " * 10_000


def kept():
    folder = RunFolder.create(odr.Settings().storage)
    return folder.kept_file(folder.keep_file(CONTENT))


def test_a_damaged_copy_is_not_shared():
    first, second = kept(), kept()
    assert first.samefile(second)
    first.write_bytes(CONTENT[:-1] + b"!")
    third = kept()
    assert third.read_bytes() == CONTENT
    assert list(third.parent.iterdir()) == [third]


def test_without_hard_links_each_run_has_its_own_copy(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    first, second = kept(), kept()
    assert not first.samefile(second)
    assert second.read_bytes() == CONTENT
