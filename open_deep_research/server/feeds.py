"""Runs' logs as server-sent events. One thread reads and encodes a log, however many listen to it."""

import asyncio
import threading
import time
from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import BinaryIO

from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import event_in
from open_deep_research.server.compact import compact
from open_deep_research.server.jobs import ACTIVE, GroupJobs
from open_deep_research.server.shapes import as_json

HEARTBEAT_SECONDS = 15.0
_POLL_SECONDS = 0.05
_STATE_SECONDS = 0.25
_FRAMES_AT_ONCE = 500


class _Feed:
    """Its thread only appends to `frames` and sets `state`. All else belongs to the event loop."""

    def __init__(self) -> None:
        self.frames: list[tuple[int, bytes]] = []
        self.state = ""
        self.over = False
        self.listeners: set[asyncio.Event] = set()
        self.abandoned = threading.Event()
        self._offset = 0

    def wake(self) -> None:
        for listener in self.listeners:
            listener.set()

    def read(self, log: BinaryIO) -> None:
        """Read whole lines only: the rest is still being written, or was torn and will be cut off by a resume."""
        log.seek(self._offset)
        added = log.read()
        whole = added[: added.rfind(b"\n") + 1]
        self._offset += len(whole)
        for line in whole.splitlines():
            # A damaged line must not hide those after it.
            with suppress(ValueError):
                if (event := event_in(line)) and (fields := compact(event)):
                    self.frames.append((fields["seq"], b"id: %d\ndata: %s\n\n" % (fields["seq"], as_json(fields))))


class Feeds:
    """Its methods are for the event loop's thread."""

    def __init__(self, jobs: GroupJobs) -> None:
        self.listeners = 0
        self._jobs = jobs
        self._feeds: dict[str, _Feed] = {}
        self._closed = False

    def close(self) -> None:
        """End the streams with no `end`, so that their clients come back to the next server."""
        self._closed = True
        for feed in self._feeds.values():
            feed.wake()

    def forget(self, run_id: str) -> None:
        """Drop a run's reader before a resume. It may have seen the run end, which new listeners must not be told."""
        self._feeds.pop(run_id, None)

    async def stream(self, folder: RunFolder, after: int) -> AsyncIterator[bytes]:
        feed = self._feeds.get(folder.id)
        if feed is None or feed.over:
            feed = self._feeds[folder.id] = _Feed()
            threading.Thread(target=self._follow, args=(folder, feed, asyncio.get_running_loop()), daemon=True).start()
        news, told = asyncio.Event(), ""
        feed.listeners.add(news)
        self.listeners += 1
        try:
            while not self._closed:
                news.clear()
                over, state = feed.over, feed.state
                start = bisect_right(feed.frames, after, key=lambda frame: frame[0])
                if state != told:
                    told = state
                    yield _named("state", state)
                elif told and (frames := feed.frames[start : start + _FRAMES_AT_ONCE]):
                    after = frames[-1][0]
                    yield b"".join(frame for _, frame in frames)
                elif over:
                    yield _named("end", state)
                    return
                elif not await _is_set_within(news, HEARTBEAT_SECONDS):
                    yield b": heartbeat\n\n"
        finally:
            self.listeners -= 1
            feed.listeners.discard(news)
            if not feed.listeners:
                feed.abandoned.set()
                if self._feeds.get(folder.id) is feed:
                    del self._feeds[folder.id]

    def _follow(self, folder: RunFolder, feed: _Feed, loop: asyncio.AbstractEventLoop) -> None:
        checked, state = -_STATE_SECONDS, "interrupted"
        try:
            with folder.events.open("rb", buffering=0) as log:
                while True:
                    known = len(feed.frames), feed.state
                    if news := self._jobs.news_of(folder.id):
                        news.clear()
                    # The state first: if the run has ended, the read that follows gets all of it.
                    if news or time.monotonic() - checked >= _STATE_SECONDS:
                        state = self._jobs.state_of(folder)[0]
                        checked = checked if news else time.monotonic()
                    feed.read(log)
                    feed.state = state
                    if known != (len(feed.frames), state):
                        loop.call_soon_threadsafe(feed.wake)
                    if state not in ACTIVE or feed.abandoned.is_set():
                        return
                    # Only another process's log needs polling.
                    if news:
                        news.wait(_STATE_SECONDS)
                    else:
                        feed.abandoned.wait(_POLL_SECONDS)
        except (OSError, RuntimeError):
            # The folder was deleted, or the server has stopped.
            feed.state = "interrupted"
        finally:
            feed.over = True
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(feed.wake)


def _named(name: str, state: str) -> bytes:
    return f'event: {name}\ndata: {{"state":"{state}"}}\n\n'.encode()


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
