"""Settings shared by all tests."""

from hypothesis import settings

# The same examples on every run and machine, so that a failure can always be repeated.
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("quick")
