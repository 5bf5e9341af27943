import pytest
from tuning import Installation


@pytest.fixture
def site(tmp_path):
    installation = Installation(tmp_path)
    yield installation
    installation.assert_nothing_is_left()
