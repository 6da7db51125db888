"""Every failure that we expect. A message is one line that names the cause and, where there is one, the remedy."""

from typing import Literal

Limit = Literal["step", "token", "cost", "time"]


class ResearchError(Exception):
    """Base of the errors that are shown to a user or a model without a traceback."""


class SetupError(ResearchError):
    """Wrong usage or configuration. Trying again cannot help, so it ends the run."""


class SettingError(SetupError):
    """A setting whose value is not valid. `name` and `reason` are for callers that know no `ODR_*` variables."""

    name = reason = ""


class CredentialsError(SetupError):
    """A model's key is missing, refused or out of credit, so every other task would fail too."""


class StorageError(OSError, SetupError):
    """A file that could not be written, as on a full disk. No model is told: the run stops, and a resume goes on."""

    def __str__(self) -> str:
        return f"Cannot write {self.filename} ({self.strerror}): put that right, then resume or try again"


def install_command(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in the project folder'


class MissingExtraError(SetupError):
    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra: {install_command(extra)}')


class DocumentError(ResearchError):
    """Bytes that cannot be read as a document."""


class TransientDocumentError(DocumentError):
    """A conversion that failed for a cause that may lie outside the file, so that another try may succeed."""


class FetchError(ResearchError):
    """An address that was refused or could not be fetched. `status` is the HTTP status, if a reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(FetchError):
    """A host whose name does not resolve, or that refuses the connection: a dead link, though it has no status."""


class RefusedError(FetchError):
    """An address that our own rules forbid: it is private, or the `deny` or `only` list rules it out."""


class RobotsError(RefusedError):
    """An address that the site's robots.txt forbids."""


class BlockedError(FetchError):
    """A paywall, login form or bot check came in place of the page."""


class SearchError(ResearchError):
    """A search that failed. An empty result is not a failure."""


class ModelError(ResearchError):
    """A model that gave no usable reply."""


class BudgetExceededError(ResearchError):
    """A limit on steps, tokens, money or time was reached. `limit` is None only for one that an old log recorded."""

    def __init__(self, message: str, limit: Limit | None = None) -> None:
        super().__init__(message)
        self.limit = limit

    @classmethod
    def reached(cls, limit: Limit) -> "BudgetExceededError":
        return cls(f"the {limit} limit was reached", limit)


class Cancelled(BaseException):
    """The run was stopped. Not an `Exception`, so that no agent loop can mistake it for a failed step."""


class Paused(Cancelled):
    """The run has stopped to wait for its user."""
