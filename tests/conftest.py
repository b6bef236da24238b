import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("HPO_DATA_DIR"):
        pytest.skip("needs the real data sets: set HPO_DATA_DIR")
    return Path(os.environ["HPO_DATA_DIR"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HPO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("HPO_FAIL_ON_SKIP"):
        report.outcome = "failed"
    return report
