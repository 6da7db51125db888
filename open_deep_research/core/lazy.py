"""A cached property for slow work."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class lazy_property(Generic[T]):
    """A `functools.cached_property` with a lock for each instance.

    On Python 3.11 that one has a lock for the whole class, so one run's slow work holds up every other run. On later
    versions it has none, so two threads may both do the work.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make, self._name = make, make.__name__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return cast(T, self)
        values = vars(instance)
        with values.setdefault(f"_{self._name}_lock", threading.RLock()):
            if self._name not in values:
                values[self._name] = self._make(instance)
        return cast(T, values[self._name])
