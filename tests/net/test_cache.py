import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from open_deep_research.core.settings import Settings
from open_deep_research.net.cache import DiskCache, cache_for

CHILD = """
import sys, time
from pathlib import Path
from open_deep_research.net.cache import DiskCache

def make():
    with open(sys.argv[2], "a") as log:
        log.write("made ")
    time.sleep(0.5)
    return b"value"

print("ready", flush=True)
input()
print(DiskCache(Path(sys.argv[1]), 10**6).get_or_make("key", make, 600).decode())
"""


def test_an_entry_serves_until_it_is_too_old(tmp_path):
    cache = DiskCache(tmp_path, 10**6)
    assert cache.get_or_make("key", lambda: b"first", 600) == b"first"
    assert DiskCache(tmp_path, 10**6).get_or_make("key", lambda: b"second", 600) == b"first"
    assert cache.get_or_make("../\ud800", lambda: b"other", 600) == b"other"
    assert cache.get_or_make("key", lambda: b"third", 0) == b"third"


def test_neither_an_error_nor_nothing_is_stored(tmp_path):
    cache = DiskCache(tmp_path, 10**6)
    with pytest.raises(FileNotFoundError):
        cache.get_or_make("key", (tmp_path / "absent").read_bytes, 600)
    assert cache.get_or_make("key", lambda: b"", 600) == b""
    assert cache.get_or_make("key", lambda: b"value", 600) == b"value"


def test_threads_make_an_entry_once(tmp_path):
    made = []

    def make():
        made.append(1)
        time.sleep(0.1)
        return b"value"

    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(lambda _: DiskCache(tmp_path, 10**6).get_or_make("key", make, 600), range(8)))
    assert (values, made) == ([b"value"] * 8, [1])


def test_processes_make_an_entry_once(tmp_path):
    command = [sys.executable, "-c", CHILD, tmp_path / "cache", tmp_path / "log"]
    children = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [child.stdout.readline() for child in children] == ["ready\n"] * 2
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda child: child.communicate("\n")[0], children)) == ["value\n"] * 2
    assert (tmp_path / "log").read_text() == "made "


def test_it_keeps_to_its_size_and_to_what_is_in_use(tmp_path):
    cache, chance = DiskCache(tmp_path, 100_000), random.Random(1)
    cache.get_or_make("favourite", lambda: b"kept", 600)
    for number in range(80):
        cache.get_or_make(str(number), lambda: bytes(chance.choice([10, 5000, 9000, 200_000])), 600)
        assert cache.get_or_make("favourite", lambda: b"lost", 600) == b"kept"
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000
        time.sleep(0.002)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: b"odr9" + data[4:]])
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    cache = DiskCache(tmp_path, 10**6)
    cache.get_or_make("key", lambda: b"first", 600)
    for path in tmp_path.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert cache.get_or_make("key", lambda: b"second", 600) == b"second"
    assert cache.get_or_make("key", lambda: b"third", 600) == b"second"


def test_a_folder_that_cannot_be_made_is_no_failure(tmp_path):
    (tmp_path / "file").touch()
    assert DiskCache(tmp_path / "file" / "cache", 10**6).get_or_make("key", lambda: b"value", 600) == b"value"


def test_zero_hours_turn_it_off():
    assert cache_for(Settings(cache_hours=0)) is None
    assert cache_for(Settings(cache_hours=1)) is not None
