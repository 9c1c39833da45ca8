import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def program() -> str:
    return os.environ.get("REHEARSE_PROGRAM", str(Path(__file__).parents[2] / "build" / "rehearse"))
