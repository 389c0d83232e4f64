import os
import tempfile

from hypothesis import HealthCheck, settings

os.environ.setdefault("PIRAGUA_DEBUG", "verify")  # every pass of every test must leave valid IR
_cache = tempfile.TemporaryDirectory()  # never the user's own, and empty for each run of the tests
os.environ["PIRAGUA_CACHE_DIR"] = _cache.name

settings.register_profile("quick", deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")


def pytest_unconfigure():
    _cache.cleanup()
