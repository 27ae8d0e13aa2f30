"""Clustering does not depend on the state of Numba's disk cache."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CALL = "import graphs; print(graphs.cluster(graphs.hub(20, 2), random_state=0).nunique())"


def clusters(folder, before="", **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | settings
    command = [sys.executable, "-B", "-c", before + CALL]
    return int(subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2]))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_file(tmp_path, suffix):
    clusters(tmp_path)
    next(tmp_path.rglob(f"*.{suffix}")).write_bytes(b"")
    assert clusters(tmp_path) == 2


def test_no_folder_to_write_in(tmp_path):
    (tmp_path / "file").touch()
    assert clusters(tmp_path / "file" / "cache", NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk(tmp_path):
    assert clusters(tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); ") == 2
