import os

import pytest

# The tests run in two processes, each with one thread.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"
for role in ("AUTHOR", "COMMITTER"):
    os.environ[f"GIT_{role}_NAME"] = "tumorbench tests"
    os.environ[f"GIT_{role}_EMAIL"] = "tests@example.org"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TUMORBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    from toys import toy_store

    return toy_store(tmp_path_factory.mktemp("toy") / "store")


@pytest.fixture(scope="session")
def toy_lesion(toy, tmp_path_factory):
    """The folder of a lesion model that has learnt the toy store."""
    from toys import toy_run, trained

    return trained(
        toy_run("lesion", size=64, epochs=16, tta="mirror"), toy, tmp_path_factory.mktemp("lesion")
    )
