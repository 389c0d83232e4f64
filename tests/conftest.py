import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("PIRAGUA_DEBUG", "verify")  # every pass of every test must leave valid IR
_cache = tempfile.TemporaryDirectory()  # never the user's own, and empty for each run of the tests
os.environ["PIRAGUA_CACHE_DIR"] = _cache.name

settings.register_profile("quick", deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
settings.load_profile("quick")


def pytest_unconfigure():
    _cache.cleanup()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    """CI installs all that the tests need, so there a skip means that something went unproved."""
    if report.skipped and os.environ.get("PIRAGUA_TESTS_SKIP_NOTHING"):
        report.outcome, report.longrepr = "failed", f"no test may be skipped here: {report.longrepr[-1]}"
    return report
