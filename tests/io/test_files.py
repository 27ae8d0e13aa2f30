import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from expx.data import read_table, write_csv
from expx.io import archive_kind, atomic_folder, atomic_path, load_archive, save_archive
from expx.runtime import memory
from expx.runtime.memory import require_memory


def contents(folder):
    return {str(file.relative_to(folder)): file.is_file() and file.read_text() for file in folder.rglob("*")}


def test_an_interrupted_write_leaves_earlier_results_whole(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a.txt") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    for folder in tmp_path, tmp_path / "new" / "deep":
        with pytest.raises(KeyboardInterrupt), atomic_folder(folder) as staging:
            (staging / "a.txt").write_text("half")
            raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.txt": "old"}


def test_a_folder_keeps_its_other_files(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    (tmp_path / "mine.txt").write_text("mine")
    with atomic_folder(tmp_path) as staging:
        (staging / "a.txt").write_text("new")
        (staging / "plots").mkdir()
        (staging / "plots" / "b.txt").write_text("b")
    assert contents(tmp_path) == {"a.txt": "new", "mine.txt": "mine", "plots": False, f"plots{os.sep}b.txt": "b"}


def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_formulas_stay_text_and_read_back(tmp_path):
    frame = pd.DataFrame({"=SUM(A1)": [-1.5, 2.0, 3.0], "name": ["@x", "'=y", "<b>x</b>"], "$a_b$": [1, -2, 3]})
    write_csv(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=SUM(A1),name,$a_b$\n-1.5,'@x,1\n2.0,''=y,-2\n3.0,<b>x</b>,3\n"
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), frame)
    write_csv(pd.DataFrame({"c": pd.Categorical(["+a"])}, pd.Index(["-b"], name="=i")), tmp_path / "t.csv", index=True)
    assert (tmp_path / "t.csv").read_text() == "'=i,c\n'-b,'+a\n"


@pytest.fixture
def archive(tmp_path):
    arrays = {"file": np.arange(600.0).reshape(2, -1), "layer/0": np.array(True)}
    save_archive(tmp_path / "model", kind="red", version=2, meta={"n": np.int64(3), "name": "é"}, arrays=arrays)
    return tmp_path / "model"


def test_archives_round_trip(archive):
    meta, arrays = load_archive(archive, kind="red", version=2)
    assert (meta, archive_kind(archive), list(arrays)) == ({"n": 3, "name": "é"}, "red", ["file", "layer/0"])
    np.testing.assert_array_equal(arrays["file"], np.arange(600.0).reshape(2, -1))


def test_archives_of_another_kind_or_a_newer_format(archive):
    with pytest.raises(ValueError, match=r"red\.load"):
        load_archive(archive, kind="expx", version=2)
    with pytest.raises(ValueError, match="newer version"):
        load_archive(archive, kind="red", version=1)


def test_damaged_archives(archive):
    whole = archive.read_bytes()
    for damaged in b"", b"a,b\n1,2\n", whole[:-40], whole[:300] + b"xxxx" + whole[304:]:
        archive.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load_archive(archive, kind="red", version=2)


def test_pickled_arrays_are_never_loaded(tmp_path):
    header = np.frombuffer(json.dumps({"kind": "red", "version": 1, "meta": {}}).encode(), np.uint8)
    np.savez(tmp_path / "m.npz", __header__=header, x=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="not a model"):
        load_archive(tmp_path / "m.npz", kind="red", version=1)


def test_memory_is_refused_with_the_estimate():
    require_memory(20e6, "a small job")
    with pytest.raises(MemoryError, match=r"A vast job needs about 1,000,000\.0 GB"):
        require_memory(1e15, "a vast job")


@pytest.mark.parametrize(
    ("line", "cap"), [("0::/a/b", "a/memory.max"), ("4:memory:/a", "memory/memory.limit_in_bytes")]
)
def test_cgroup_caps_are_honoured(tmp_path, monkeypatch, line, cap):
    (tmp_path / cap).parent.mkdir()
    (tmp_path / cap).write_text("1000000\n")
    (tmp_path / "own").write_text(f"{line}\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(MemoryError, match="only 0 MB"):
        require_memory(20e6, "a small job")


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced on Linux")
def test_a_table_past_the_address_space_cap_is_refused():
    code = (
        "import resource, numpy, psutil, expx.data;"
        "cap = psutil.Process().memory_info().vms + 200_000_000;"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap));"
        "expx.data.as_table(numpy.broadcast_to(1.0, (1_000_000, 50)))"
    )
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "1,000,000 rows and 50 columns needs about 400 MB" in errors


@pytest.mark.parametrize("name", ["model.theta", "model.margins", "edges.weight", "weights.linear.shift"])
def test_nan_in_a_model_is_damage(tmp_path, name):
    unknown = {"edges.q_value": np.array([np.nan]), "model.margins": np.array([[np.nan, 0, 0]])}
    save_archive(tmp_path / "m", kind="expx", version=1, meta={}, arrays=unknown)
    assert list(load_archive(tmp_path / "m", kind="expx", version=1)[1]) == list(unknown)
    save_archive(tmp_path / "m", kind="expx", version=1, meta={}, arrays=unknown | {name: np.array([[np.nan, 1, 0]])})
    with pytest.raises(ValueError, match=f"damaged: there is NaN in its arrays '{name}'"):
        load_archive(tmp_path / "m", kind="expx", version=1)


@pytest.mark.skipif(sys.platform == "win32", reason="leftovers are known by a POSIX lock")
def test_only_the_folders_of_dead_runs_are_cleared(tmp_path):
    code = "import sys, expx.io\nwith expx.io.atomic_folder(sys.argv[1]) as staging: print(flush=True), input()"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        [live] = tmp_path.iterdir()
        kept = {".expx-settings", ".expx-0123abcd-recently", "t.csv"}
        for name in (".expx-settings", ".expx-0123abcd-recently", ".expx-0123abcd-long_ago", ".expx-long_ago"):
            (tmp_path / name).mkdir()
        (tmp_path / ".expx-settings" / "mine.txt").write_text("mine")
        for folder in (live, tmp_path / ".expx-settings", *tmp_path.glob("*long_ago")):
            os.utime(folder, (0, 0))
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "t.csv")
        assert {path.name for path in tmp_path.iterdir()} == kept | {live.name}
        os.utime(live)
        run.kill()
    write_csv(pd.DataFrame({"a": [1]}), tmp_path / "t.csv")
    assert {path.name for path in tmp_path.iterdir()} == kept
