import pytest


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """No test reaches the network, the user's models or the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DARKPY_OFFLINE", "1")
        patch.setenv("DARKPY_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("DARKPY_MODELS", raising=False)
        yield


def pytest_runtest_setup(item):
    """safetensors is an extra, and it does not load under Wine."""
    if "safetensors" in item.name:
        pytest.importorskip("safetensors")
