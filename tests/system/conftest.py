"""Fixtures that every system test shares."""
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, with records.csv at its top."""
    folder = os.environ.get("BEARINGD_DATA")
    if not folder or not (Path(folder) / "records.csv").is_file():
        pytest.skip("needs real recordings: set BEARINGD_DATA to their folder")
    return Path(folder).resolve()
