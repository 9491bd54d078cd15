import platform

import pytest

from tinygrad_edu.compiler import target


def narrower_targets():
    """Processors that this one can stand in for."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return {}
    targets = {"128-bit": target.Target("x86-64-v2", "", 16, 16)}
    if target.host().vector_bytes >= 32:
        targets["AVX2"] = target.Target("haswell", "", 32, 16)
    return targets


TARGETS = {"host": target.host(), **narrower_targets()}


@pytest.fixture(params=TARGETS, scope="module")
def each_target(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(target, "host", lambda: TARGETS[request.param])
        yield
