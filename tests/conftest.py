import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The public test data, which is not part of the project."""
    folder = os.environ.get("PCDATA_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PCDATA_TEST_DATA does not name the test data")
    return Path(folder)
