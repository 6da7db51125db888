"""Cheap runs, of one model call each, for tests of the queue and of quotas."""

import json
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import requests

from open_deep_research.accounts.plans import PlanLimits
from open_deep_research.accounts.principal import ADMIN
from tests.support.scenes import FACT, QUESTION, odr_command

QUICK = {"effort": "quick", "rerank": False}


def documents():
    (folder := Path("documents").absolute()).mkdir(exist_ok=True)
    if not (folder / "log.txt").exists():
        (folder / "log.txt").write_text(FACT)
    return [folder]


def answer(prompt, padding=0):
    return f"{FACT} {prompt.label('41 metres')}{' Yes.' * padding}\nFINAL ANSWER: 41"


def put_on_plan(organisation, group, person=None, **limits):
    plans, name = organisation.accounts.plans, f"{group} {person.name if person else ''}"
    plan = plans.add(ADMIN, None, name, PlanLimits(**limits))
    plans.assign(ADMIN, organisation.group(group), person.id if person else None, plan.plan_id)
    return plan


class Client:
    """One person's requests to a server, whose address may change."""

    def __init__(self, url, headers=None):
        self.url, self.headers = url, headers

    def __call__(self, method, path, body=None, **options):
        return requests.request(method, f"{self.url}/api/{path}", json=body, headers=self.headers, **options)

    def get(self, path):
        response = self("GET", path)
        assert response.ok, response.text
        return response.json()

    def ask(self, question=QUESTION, **request):
        return self("POST", "research", {"question": question, **request})

    def start(self, question=QUESTION, **request):
        response = self.ask(question, **request)
        assert response.status_code == 202, response.text
        return response.json()["run_id"]

    def state(self, run_id):
        return self.get(f"research/{run_id}")["state"]

    def ended(self, run_id):
        self("GET", f"research/{run_id}/stream", timeout=100).raise_for_status()
        return self.get(f"research/{run_id}")


class Turnstile:
    """For `server.before`: lets calls through one by one, or all from `open` on."""

    def __init__(self):
        self._arrived, self._passes, self._is_open = threading.Semaphore(0), threading.Semaphore(0), False

    def __call__(self, prompt):
        self._arrived.release()
        if not self._is_open:
            self._passes.acquire(timeout=100)

    def wait_for(self, calls=1):
        for _ in range(calls):
            assert self._arrived.acquire(timeout=100), "a call did not come"

    def let_one_through(self):
        self._passes.release()

    def open(self):
        self._is_open = True
        self._passes.release(1000)


@contextmanager
def served(*flags):
    """A real `odr serve`. Gives its process and its address."""
    with subprocess.Popen(odr_command("serve", "--port", 0, "--json", *flags), stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()
