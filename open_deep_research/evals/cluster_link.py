"""A worker's line to the driver: the run's folder and its spending go up, remarks and the stop come down."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, ResearchError
from open_deep_research.core.events import Event, ModelCalled
from open_deep_research.core.tab import Spend
from open_deep_research.evals.transfer import Sender
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.steering import Steering

CONNECTION_ERRORS = (OSError, CancelledError, RuntimeError)
UPDATE, DRAWN = "update", "drawn"


class Channels:
    """The Dask queues and events of one task, which both sides open by the task's name."""

    def __init__(self, name: str, client: Any) -> None:
        from distributed import Event, Queue

        self._name, self._client = name, client
        self.news, self.remarks = Queue(f"{name}-news", client), Queue(f"{name}-remarks", client)
        self.taken, self.stop = Event(f"{name}-taken", client), Event(f"{name}-stop", client)

    def receipt(self, number: int) -> Any:
        """Return the event by which the driver says that it has stored the nth total of the run's tab."""
        from distributed import Event

        return Event(f"{self._name}-receipt-{number}", self._client)

    def close(self) -> None:
        with suppress(*CONNECTION_ERRORS):
            self.news.close()
            self.remarks.close()


class Link:
    """If `is_live`, every event is sent within `poll_seconds`. Otherwise the folder goes after each model call."""

    def __init__(self, channels: Channels, budget: Budget, poll_seconds: float, is_live: bool) -> None:
        self.steering: Steering | None = None
        self._channels, self._budget, self._poll_seconds, self._is_live = channels, budget, poll_seconds, is_live
        self._sender: Sender | None = None
        self._sending = threading.Lock()
        self._lost, self._over, self._has_news = threading.Event(), threading.Event(), threading.Event()
        self._drawn, self._receipts = Spend(), 0

    def follow(self, folder: RunFolder, *, is_known: bool = False) -> None:
        """Send this run from now on. `is_known` says that the driver has all that is in it so far."""
        self._send_folder()
        sender = Sender(folder)
        if is_known:
            sender.next_update()
        self._sender = sender

    def on_event(self, event: Event) -> None:
        if isinstance(event, ModelCalled) and not event.replayed:
            self._send_folder()
        elif self._is_live and not event.replayed:
            self._has_news.set()

    def record(self, drawn: Spend) -> None:
        """Tell the driver the run's tab. If it has grown, wait until the driver has stored it."""
        before, self._drawn = self._drawn, drawn
        if drawn.dollars <= before.dollars and drawn.tokens <= before.tokens:
            self._send(lambda: [DRAWN, 0, *drawn])
            return
        self._receipts += 1
        self._send(lambda: [DRAWN, self._receipts, *drawn])
        try:
            receipt = self._channels.receipt(self._receipts)
            while not receipt.wait(1):
                self._budget.check_cancelled()
            receipt.clear()
        except CONNECTION_ERRORS:
            self._give_up()
            raise Cancelled from None

    def watch(self, is_wanted: Callable[[], bool]) -> None:
        """Cancel the budget once the task is stopped or its driver is gone: Dask itself cannot stop a running task."""
        if self._channels.stop.is_set():
            raise Cancelled
        threading.Thread(target=self._watch, args=(is_wanted,), daemon=True).start()

    def close(self) -> None:
        """Send the rest of the folder, or raise ResearchError if some of it could not be sent."""
        self._over.set()
        self._send_folder()
        with self._sending:
            self._sender = None
        if self._lost.is_set():
            raise ResearchError("The worker could not send the run's log to the scheduler")

    def _watch(self, is_wanted: Callable[[], bool]) -> None:
        remarks = deque[str]()
        try:
            while not self._over.wait(self._poll_seconds) and is_wanted() and not self._channels.stop.is_set():
                if self.steering:
                    remarks += self._channels.remarks.get(batch=True)
                    while remarks and self.steering.remark(remarks[0]):
                        remarks.popleft()
                if self._has_news.is_set():
                    self._has_news.clear()
                    self._send_folder()
        except CONNECTION_ERRORS:
            pass
        finally:
            self._budget.cancel()

    def _send_folder(self) -> None:
        self._send(lambda: [UPDATE, *self._sender.next_update()] if self._sender else None)

    def _send(self, message: Callable[[], list[Any] | None]) -> None:
        with self._sending:
            try:
                if not self._lost.is_set() and (made := message()):
                    self._channels.news.put(made)
            except CONNECTION_ERRORS:
                self._give_up()

    def _give_up(self) -> None:
        # Later updates would not fit, and nobody would get what is paid for from here on.
        self._lost.set()
        self._budget.cancel()
