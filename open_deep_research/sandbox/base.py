"""What every sandbox offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

Functions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class CodeLimits:
    seconds: float = 60
    """The time limit of one `run`. Time spent in `functions` does not count."""
    memory_mb: int = 2048
    output_chars: int = 20_000
    file_mb: int = 256


@dataclass(frozen=True)
class Execution:
    output: str
    """What was printed, on stdout or stderr. Past the limit its middle is cut, with a note."""
    value: Any = None
    """The argument of `final_answer` as JSON data, else the repr of the last expression, else None."""
    is_final: bool = False
    error: str | None = None
    """For the model: the exception and the line that raised it, or the limit that stopped the code."""
    killed: bool = False
    """Whether the interpreter and its variables were lost. The next `run` starts a new one."""
    files_read: Sequence[str] = field(default=(), compare=False)
    """The names of the files at the top of the work folder that the code opened for reading."""

    @property
    def result_text(self) -> str:
        return "\n".join(str(part) for part in (self.output.strip(), self.value) if part not in (None, ""))


def keep_going() -> None:
    """Do nothing. This is the default `check`, which never stops a run."""


class Sandbox(Protocol):
    name: str
    abilities: str
    """For the manager's prompt: the libraries and files that its code can use."""

    def run(
        self,
        code: str,
        functions: Functions,
        *,
        variables: Mapping[str, Any] | None = None,
        check: Callable[[], None] = keep_going,
    ) -> Execution:
        """Run `code` with `variables` and those of earlier runs.

        `functions` are called on this thread, and an `Exception` from one is raised inside the code. A `SetupError`
        or a bare `BaseException` from one, and anything from `check`, kills the interpreter and propagates.
        """

    def warm_up(self) -> None:
        """Start the interpreter without waiting for it, so that it is ready when the model has written code."""

    def close(self) -> None:
        """Kill the interpreter and whatever it started."""
