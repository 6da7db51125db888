import pytest

from tests.support.organisation import Organisation


@pytest.fixture
def organisation():
    with Organisation() as made:
        yield made


@pytest.fixture
def accounts(organisation):
    return organisation.accounts
