import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora."""
    folder = os.environ.get("TOPICWEAVE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TOPICWEAVE_DATA does not name the folder of public corpora")
    return Path(folder).resolve()
