import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def program() -> str:
    return os.environ.get("REHEARSE_PROGRAM", str(Path(__file__).parents[2] / "build" / "rehearse"))


@pytest.fixture(autouse=True)
def cheap_imports(monkeypatch: pytest.MonkeyPatch) -> None:
    """Importing is most of a test's cost, and `capture` imports PyTorch once for each hash seed."""
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def two_hash_seeds(cheap_imports: None, monkeypatch: pytest.MonkeyPatch) -> None:
    """As users get them."""
    monkeypatch.delenv("PYTHONHASHSEED")
