"""Parses the command line, runs one command, and turns errors into one line and an exit code."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from open_deep_research.cli.arguments import build_parser
from open_deep_research.core.errors import Cancelled, ResearchError, SetupError


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", encoding=stream.encoding if stream.isatty() else "utf-8")
    # LiteLLM and torch leave a million lasting objects, which the default would walk again and again.
    gc.set_threshold(50_000, 5, 5)
    atexit.register(gc.freeze)
    # A thread that has waited for a file or a socket should not then wait 5 ms for a busy one.
    sys.setswitchinterval(0.001)
    try:
        arguments = build_parser().parse_args(argv)
        module, function = arguments.command.split(":")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        code: int = getattr(import_module(f"open_deep_research.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except ResearchError as error:
        from open_deep_research.cli.output import complain

        complain(str(error))
        return 2 if isinstance(error, SetupError) and not isinstance(error, OSError) else 1
    except (KeyboardInterrupt, Cancelled):
        print("Interrupted.", file=sys.stderr, flush=True)
        # Threads that were abandoned inside native code can crash an orderly exit.
        os._exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except ModuleNotFoundError as error:
        print(f"odr: {error.name} is not installed: run `pip install .` in the project folder", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"odr: {error}", file=sys.stderr)
        return 1
    return code
