import pytest

from harness import Home

pytest_plugins = ["harness.browser", "harness.postgres", "harness.tiers"]


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    yield home
    home.close()
