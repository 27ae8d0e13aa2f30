import pytest


@pytest.fixture(scope="session", autouse=True)
def program_cache(tmp_path_factory):
    """Keep compiled programs out of the user's own cache."""
    folder = tmp_path_factory.mktemp("programs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RED_CACHE_DIR", str(folder))
        yield folder
