import os
import subprocess
import sys

import pytest

from darkpy import system
from darkpy.paths import default_path
from darkpy.system import bundled, cache_folder, replacing, usable_cpus


@pytest.mark.skipif(sys.platform != "linux", reason="the folders of Linux")
def test_the_cache_folder_is_where_the_docs_say(tmp_path, monkeypatch):
    monkeypatch.delenv("DARKPY_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder() == tmp_path / ".cache/darkpy"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert cache_folder() == tmp_path / "other/darkpy"


@pytest.mark.skipif(sys.platform == "win32", reason="every user of Windows has a home folder")
def test_a_user_with_no_home_folder_gets_results_and_advice_and_no_litter(tmp_path):
    program = "import pwd; pwd.getpwuid = {}.__getitem__; from darkpy.cli import main; main()"
    command = [sys.executable, "-c", program, "detect", bundled("cfg").parent / "docs/sample.jpg"]
    environment = {"TMPDIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [*command, "-m", "codes", "-o", "a.csv"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("set DARKPY_CACHE") == (default_path() == "fused")  # no other path has a cache
    assert not [each for each in tmp_path.iterdir() if each.is_dir()] and (tmp_path / "a.csv").exists()


V1 = "4:cpuset:/other\n3:cpu,cpuacct:/a/b\n0::/"


@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 3),
        ("0::/a/b:c", {"a/b:c/cpu.max": "150000 100000", "a/other/cpu.max": "1 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "200000 100000", "a/cpu.max": "100000 100000"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "cpu.max": "800000 100000"}, 3),
        (V1, {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        (V1, {"cpu/a/cpu.cfs_quota_us": "200000", "cpu/a/cpu.cfs_period_us": "100000"}, 2),
        (V1, {"cpu/a/b/cpu.cfs_quota_us": "-1", "cpu/a/b/cpu.cfs_period_us": "100000"}, 3),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_the_default_threads_respect_quotas_and_affinity(tmp_path, monkeypatch, membership, files, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 5})
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path, tmp_path / "membership") == count


@pytest.mark.parametrize(("second_kind", "count"), [(b"Efficiency", 6), (b"Performance", 10), (b"", 10)])
def test_a_macs_efficiency_cores_are_not_counted(tmp_path, monkeypatch, second_kind, count):
    facts = {"hw.perflevel1.name": second_kind, "hw.perflevel1.logicalcpu": b"\4"}
    monkeypatch.setattr(system, "_sysctl", lambda name: facts[name].ljust(64, b"\0"))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 10)
    assert usable_cpus(tmp_path, tmp_path / "absent") == count


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    (target := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_writers_of_one_target_keep_apart_and_clear_away_a_killed_ones_draft(tmp_path):
    code = "import os, pathlib, darkpy.system as s\nwith s.replacing(pathlib.Path('a.txt')) as d:\n"
    subprocess.run([sys.executable, "-c", code + " d.touch(); os._exit(0)"], cwd=tmp_path, check=True)
    assert list(tmp_path.glob(".*.txt"))
    with replacing(target := tmp_path / "a.txt") as first, replacing(target) as second:
        first.write_text("first"), second.write_text("second")
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "first"
