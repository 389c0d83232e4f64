import os

from hypothesis import HealthCheck, settings

os.environ.setdefault("PIRAGUA_DEBUG", "verify")  # every pass of every test must leave valid IR

settings.register_profile("quick", deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")
