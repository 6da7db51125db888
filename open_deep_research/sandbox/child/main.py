"""Start-up. The process forks: one half runs the code, and the other stays outside its reach to end it.

The keeper listens on a lifeline to the parent. A byte asks it to interrupt the code. The end of the stream, which also
comes when the parent is killed, has it kill everything. (A parent-death signal would instead fire as soon as the
parent's *thread* ended.)
"""

import json
import os
import resource
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from . import linux, seccomp
from .interpreter import INTERRUPT, Interpreter


def main() -> NoReturn:
    plan = json.loads(sys.argv.pop())
    # PYTHONPATH puts the libraries first, but the standard library must win, as it does elsewhere.
    sys.path.sort(key=lambda folder: folder in os.environ["PYTHONPATH"].split(os.pathsep))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if sys.platform == "linux":
        linux.adopt_orphans()
    worker = os.fork()
    if worker:
        os.close(plan["channel"])
        _keep(worker, plan["lifeline"])
    os.close(plan["lifeline"])
    os.setpgid(0, 0)
    os.set_inheritable(plan["channel"], False)
    _confine(plan)
    Interpreter(plan["channel"], plan["output_chars"]).serve()


def _confine(plan: dict[str, Any]) -> None:
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_FSIZE, plan["file_mb"] * 2**20)
    if sys.platform == "linux":
        _limit(resource.RLIMIT_AS, plan["memory_mb"] * 2**20)
        linux.die_with_parent()
    if plan["kind"] == "landlock":
        linux.confine(plan["readable"], plan["writable"], linux.landlock_abi())
    elif plan["kind"] == "bubblewrap" and seccomp.is_supported():
        # Namespaces do not block everything, such as the kernel's keyring and sockets to a hypervisor.
        linux.install_filter(seccomp.program(signals_confined=True))


def _limit(kind: int, amount: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    amount = amount if ceiling == resource.RLIM_INFINITY else min(amount, ceiling)
    resource.setrlimit(kind, (amount, amount))


def _keep(worker: int, lifeline: int) -> NoReturn:
    def listen() -> None:
        with suppress(OSError):
            while os.read(lifeline, 1):
                os.kill(worker, INTERRUPT)
                os.write(lifeline, b".")
        with suppress(OSError):
            os.kill(worker, signal.SIGKILL)

    threading.Thread(target=listen, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
        while True:
            os.waitpid(-worker, 0)
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)
