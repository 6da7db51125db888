from contextlib import ExitStack, closing

import pytest

from open_deep_research.sandbox.base import CodeLimits
from open_deep_research.sandbox.choose import open_sandbox, why_unavailable


@pytest.fixture(params=["bubblewrap", "landlock", "monty"])
def kind(request):
    """Parametrize `kind` to narrow it."""
    return request.param


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "work földer"
    folder.mkdir()
    return folder


@pytest.fixture
def start(kind, work):
    if reason := why_unavailable(kind):
        pytest.skip(f"{kind}: {reason}")
    with ExitStack() as stack:
        yield lambda **limits: stack.enter_context(closing(open_sandbox(kind, work, CodeLimits(**limits))))


@pytest.fixture
def sandbox(start):
    return start()
