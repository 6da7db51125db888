"""A batch's cost limit is never passed, and buys as many whole answers as it can."""

import random
import threading

import pytest

from open_deep_research.evals.funds import Funds
from open_deep_research.evals.ledger import Ledger
from open_deep_research.evals.plan import Pending
from open_deep_research.evals.task import Task
from tests.evals.test_runner import PRICE, batch, paid  # noqa: F401
from tests.support.batches import CALLS, RESULTS, assert_all_right, lines, number_in, write_questions
from tests.support.model_server import Said

# ruff: noqa: F811


def cost_of_one_task(batch, server):
    write_questions(20)
    batch(*PRICE, "--limit", 1, "--run-name", "trial")
    one, server.input_tokens, server.replies = paid(server), 0, 0
    return one


@pytest.mark.parametrize(("tasks", "own_limit"), [(2.3, None), (6.9, None), (6.9, 6.9)])
def test_eight_at_once_finish_as_many_tasks_as_the_limit_pays_for(batch, server, tasks, own_limit):
    one = cost_of_one_task(batch, server)
    flags = ["--max-cost", one * own_limit] if own_limit else []
    assert batch(*PRICE, *flags, "--concurrency", 8, "--max-batch-cost", one * tasks) == 1
    assert paid(server) <= one * tasks
    assert_all_right(int(tasks))
    assert server.replies == int(tasks) * CALLS


def test_a_wide_limit_holds_no_task_back(batch, server):
    write_questions(4)
    together = threading.Barrier(4, timeout=60)
    server.before = lambda prompt: prompt.role == "writer" and together.wait() < 0
    assert batch(*PRICE, "--max-batch-cost", 100) == 0
    assert not together.broken


def test_cancelled_calls_count_at_the_next_resume(batch, server):
    one = cost_of_one_task(batch, server)
    released, flags = threading.Event(), [*PRICE, "--max-cost", one * 2, "--max-batch-cost", one * 4]
    server.prompts.clear()
    server.before = lambda prompt: not released.wait(60)
    batch(*flags, "--max-batch-time", 2)
    released.set()
    abandoned = sum(prompt.tokens for prompt in server.prompts) * 10 / 1e6
    assert Ledger(RESULTS).unlogged_cost() >= abandoned > 0
    batch(*flags)
    assert lines()
    assert sum(prompt.tokens for prompt in server.prompts) * 10 / 1e6 <= one * 4


def test_a_reply_that_the_last_money_cuts_off_spoils_no_answer(batch, server):
    write_questions(1)
    server.before = lambda prompt: Said("Next step.\n<code>\ntotal = 1", cut_off=True)
    assert batch("--price", "0,1000", "--max-batch-cost", 0.2) == 1
    assert lines() == []
    server.before, server.replies = lambda prompt: None, 0
    assert batch() == 0
    assert_all_right(1)
    assert server.replies == CALLS


def test_a_task_that_outgrows_its_share_goes_on_in_the_same_session(batch, server):
    one = cost_of_one_task(batch, server)
    write_questions(5, t3={"question": "What is twice #3#?" + " Think." * int(one * 1e5 * 4 / 7)})
    batch(*PRICE, "--limit", 3)
    assert batch(*PRICE, "--max-batch-cost", one * 9.5) == 0
    assert_all_right(5)
    assert sum(number_in(prompt) == 3 for prompt in server.prompts) == CALLS


@pytest.mark.parametrize("seed", range(20))
def test_tasks_of_any_cost_never_pass_the_limit_and_leave_little_unfinished(seed):
    rng = random.Random(seed)
    costs = {str(n): rng.lognormvariate(0, 0.5) for n in range(60)}
    waiting, running = [Pending(Task(name, "?")) for name in costs], []
    funds, spent, finished = Funds(20, 5, float("inf"), []), 0, 0
    while True:
        while len(running) < 8 and (allowance := funds.allot(waiting[0], 8 - len(running))):
            running.append((waiting.pop(0), allowance))
        if not running:
            break
        pending, allowance = running.pop(rng.randrange(len(running)))
        cost = costs[pending.task.task_id]
        allowance.has_run_out = cost - pending.paid > allowance.dollars
        allowance.billed = min(cost - pending.paid, allowance.dollars)
        spent += allowance.billed
        funds.settle(pending.task.task_id)
        if allowance.has_run_out:
            waiting.insert(0, pending._replace(paid=pending.paid + allowance.billed))
        else:
            finished += cost
            funds.learn({"status": "answered", "cost_usd": cost})
    assert spent <= 20 + 1e-6
    assert finished >= 15
