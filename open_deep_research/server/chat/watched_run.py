"""A run that lasts only as long as the request that waits for it."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool

from open_deep_research.accounts.principal import Principal
from open_deep_research.core.errors import Cancelled, ResearchError
from open_deep_research.core.events import Event, RunKind
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings
from open_deep_research.runs.narration import progress_line
from open_deep_research.server.queue.orders import NewRun
from open_deep_research.server.service import Service

KEEP_ALIVE_SECONDS = 10.0


class WatchedRun:
    """It goes through the server's queue like any other run, so the dashboard can show, stop and resume it."""

    run_id: str
    _outcome: Result | BaseException

    def __init__(self, service: Service, by: Principal) -> None:
        self._service, self._by = service, by
        self._jobs, self._loop = service.jobs, asyncio.get_running_loop()
        self._news: asyncio.Queue[str | Result | BaseException] = asyncio.Queue()

    async def start(self, kind: RunKind, question: str, settings: Settings, connection: Request | None = None) -> None:
        self.run_id = await run_in_threadpool(
            self._jobs.submit,
            self._by,
            NewRun(kind, question, settings),
            on_logged=partial(self._service.authors.record, by=self._by),
            on_event=self._narrate,
            on_end=self._tell,
            durable=False,
        )
        if self._jobs.is_queued(self.run_id):
            self._tell("The server is busy, so this run waits for its turn.")
        self._watch = asyncio.create_task(self._stop_on_hang_up(connection)) if connection else None

    async def progress(self) -> AsyncIterator[str | None]:
        """Yield lines until the run ends, and None whenever it has been silent for long."""
        while True:
            try:
                news = await asyncio.wait_for(self._news.get(), KEEP_ALIVE_SECONDS)
            except TimeoutError:
                yield None
                continue
            if not isinstance(news, str):
                self._outcome = news
                if self._watch:
                    self._watch.cancel()
                return
            yield news

    @contextmanager
    def stopping_unless_ended(self) -> Iterator[None]:
        """Stop the run if the block is left early, as when its task is cancelled."""
        try:
            yield
        except BaseException:
            self._jobs.cancel(self.run_id)
            raise

    def result(self) -> Result:
        """Return the result once `progress` has ended, or raise an HTTPException that says why there is none."""
        match self._outcome:
            case Result(status="failed") as failed:
                # Not a 5xx, which gateways retry, and the cause may be the request's own file or cap.
                status, cause = 424, f"failed: {failed.error}"
            case Result() as result:
                return result
            case Cancelled():
                status, cause = 409, "was stopped"
            case ResearchError() as error:
                status, cause = 424, f"failed: {error}"
            case error:
                status, cause = 500, f"met an unexpected {type(error).__name__}: the server's log has more"
        # Or OpenAI's SDKs would send the request twice more, and pay for the research each time.
        headers = {"X-Should-Retry": "false", "X-Run-Id": self.run_id}
        raise HTTPException(status, f"Run {self.run_id} {cause.rstrip('.')}. The dashboard can resume it.", headers)

    def _narrate(self, event: Event) -> None:
        if line := progress_line(event):
            self._tell(line)

    def _tell(self, news: str | Result | BaseException) -> None:
        with suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._news.put_nowait, news)

    async def _stop_on_hang_up(self, connection: Request) -> None:
        while (await connection.receive())["type"] != "http.disconnect":
            pass
        self._jobs.cancel(self.run_id)
