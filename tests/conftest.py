import os

import pytest
from hypothesis import settings

import foldin
from foldin.recipe import Recipe
from foldin.training import snapshot_of
from tests.helpers import first_ratings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

for name in list(os.environ):
    if name.startswith("FOLDIN_") and not name.startswith(
        ("FOLDIN_TEST", "FOLDIN_CACHE", "FOLDIN_MAVEN")
    ):
        del os.environ[name]


@pytest.fixture(scope="session")
def ratings():
    """Users u0 to u399 and items i0 to i299, some of them settled."""
    return first_ratings()


@pytest.fixture(scope="session")
def model(ratings):
    return foldin.train(ratings, rank=8, sweeps=6)


@pytest.fixture(scope="session")
def snapshot(ratings):
    return snapshot_of(ratings, Recipe(rank=8, sweeps=6))
