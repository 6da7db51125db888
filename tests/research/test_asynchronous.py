"""Runs that are awaited, cancelled and iterated, with tools and listeners that are coroutines."""

import asyncio
import threading
from contextvars import ContextVar

import pytest

import open_deep_research as odr
from open_deep_research.runs.folder import RunFolder
from tests.support.model_server import call, code
from tests.support.reports import TOPIC, script_report
from tests.support.scenes import QUESTION, script_calls, script_code, script_lookup

USER = ContextVar("user", default="nobody")


def only_run():
    [folder] = RunFolder.all_in(odr.Settings().storage)
    return folder


def hold_the_researcher(server):
    reached, release = threading.Event(), threading.Event()

    def before(prompt):
        if prompt.role == "researcher" and prompt.turn and not release.is_set():
            reached.set()
            release.wait(60)

    server.before = before
    return reached, release


def test_a_timeout_stops_the_run_and_a_resume_pays_only_for_the_rest(server, site):
    script_lookup(server, site)
    reached, release = hold_the_researcher(server)

    async def main():
        task = asyncio.create_task(odr.ask_async(QUESTION, **server.settings()))
        assert await asyncio.to_thread(reached.wait, 120)
        with pytest.raises(TimeoutError) as timeout:
            await asyncio.wait_for(task, 0.01)
        assert not only_run().is_locked()
        assert only_run().id in timeout.value.__cause__.__notes__[0]
        release.set()
        await asyncio.sleep(0.3)
        assert len(server.prompts) == 3
        return await odr.resume_async(only_run().id)

    assert asyncio.run(main()).answer == "41"
    assert [prompt.role for prompt in server.prompts[3:]] == ["researcher", "manager", "writer"]


def test_cancelling_one_run_leaves_another_alone(server):
    reached = threading.Event()
    server.script(manager=lambda p: code("while True: pass" if "Spin" in p.text else "final_answer('done')"))
    server.script(writer="FINAL ANSWER: done")

    async def main():
        def watch(event):
            return event.type == "code_started" and reached.set()

        spinning = asyncio.create_task(odr.ask_async("Spin.", on_event=watch, **server.settings()))
        assert await asyncio.to_thread(reached.wait, 120)
        other = asyncio.create_task(odr.ask_async("Finish.", **server.settings()))
        await asyncio.sleep(0.2)
        spinning.cancel()
        return await asyncio.gather(spinning, other, return_exceptions=True)

    stopped, finished = asyncio.run(main())
    assert isinstance(stopped, asyncio.CancelledError)
    assert finished.answer == "done"
    assert not any(folder.is_locked() for folder in RunFolder.all_in(odr.Settings().storage))


def test_a_mistake_in_the_set_up_is_raised():
    with pytest.raises(odr.SetupError, match="empty"):
        asyncio.run(odr.ask_async(" "))
    with pytest.raises(odr.SetupError, match="empty"):
        list(odr.stream(odr.ask, " "))
    with pytest.raises(odr.SetupError, match="plain function"):
        odr.stream(odr.ask_async, QUESTION)


@pytest.mark.parametrize("how", ["awaited", "plain", "plain inside a loop"])
def test_coroutines_work_as_tools_and_as_the_listener(server, how):
    loops, seen = set(), []

    async def tide(port: str, hours: int = 0) -> str:
        """Give the tide.

        Args:
            port: Where.
            hours: How far ahead.
        """
        await asyncio.sleep(0)
        loops.add(asyncio.get_running_loop())
        if port == "nowhere":
            raise TimeoutError("no gauge")
        return f"high at {port} for {USER.get()}"

    async def listen(event):
        await asyncio.sleep(0)
        loops.add(asyncio.get_running_loop())
        seen.append(event.seq)

    script_calls(server, call("tide", port="Wick"), call("tide", port="nowhere"))
    script_code(server, "print(tide('Oban'), search_agent('Look'))")
    options = server.settings(tools=[tide], on_event=listen)

    async def main():
        USER.set("Ada")
        if how != "awaited":
            return odr.ask(QUESTION, **options)
        result = await odr.ask_async(QUESTION, **options)
        assert loops == {asyncio.get_running_loop()}
        return result

    result = odr.ask(QUESTION, **options) if how == "plain" else asyncio.run(main())
    user = "nobody" if how == "plain" else "Ada"
    assert f"high at Oban for {user}" in server.seen_by("manager")[-1].text
    assert f"high at Wick for {user}" in server.seen_by("researcher")[-1].text
    assert "tide failed: TimeoutError: no gauge" in server.seen_by("researcher")[-1].text
    assert len(loops) == 1
    assert seen == list(range(1, len(only_run().events.read_bytes().splitlines()) + 1))
    assert odr.replay(result.run_id).answer == "done"


def test_cancelling_a_run_cancels_its_tool(server):
    script_code(server, "wait()")

    async def main():
        started, cancelled = asyncio.Event(), asyncio.Event()

        async def wait() -> str:
            """Wait for ever."""
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        task = asyncio.create_task(odr.ask_async(QUESTION, tools=[wait], **server.settings()))
        await asyncio.wait_for(started.wait(), 120)
        task.cancel()
        await asyncio.wait_for(cancelled.wait(), 30)
        await asyncio.wait([task])

    asyncio.run(main())
    assert b'"failed"' not in only_run().events.read_bytes()


def test_a_report_is_awaited_and_so_is_the_review_of_its_plan(server, site):
    script_report(server, site)
    plans = []

    async def review(plan):
        plans.append(plan)

    result = asyncio.run(odr.write_report_async(TOPIC, review_plan=review, **server.settings(library=False)))
    assert len(plans) == 1
    assert result.report.title in result._repr_html_()


def read(events, how, until=None):
    async def read_async():
        types = []
        async for event in events:
            types.append(event.type)
            if event.type == until:
                break
        # Without giving the loop a turn.
        only_run().lock().release()
        return types

    if how == "async for":
        return asyncio.run(read_async())
    types = []
    for event in events:
        types.append(event.type)
        if event.type == until:
            break
    return types


@pytest.mark.parametrize("how", ["for", "async for"])
def test_leaving_the_loop_stops_the_run_and_a_stream_resumes_it(server, site, how):
    script_lookup(server, site)
    events = odr.stream(odr.ask, QUESTION, **server.settings())
    assert read(events, how, until="source_stored")[0] == "run_started"
    assert not only_run().is_locked()
    assert (len(server.prompts), events.result) == (2, None)
    with pytest.raises(odr.SetupError, match="once"):
        list(events)
    rest = odr.stream(odr.resume, events.run_id)
    assert read(rest, how)[-1] == "run_ended"
    assert (len(server.prompts), rest.result.answer) == (5, "41")
