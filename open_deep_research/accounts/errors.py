"""The ways in which a change or a look-up is refused."""

from open_deep_research.core.errors import SetupError


class NotFoundError(SetupError):
    """Something that does not exist, or that the caller may not see. The message does not tell which."""


class ForbiddenError(SetupError):
    """Something that the caller sees, and may not do."""


class ConflictError(SetupError):
    """A change that the present state rules out, such as a name that is taken."""
