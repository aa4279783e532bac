"""``require_memory`` respects cgroup and resource limits."""

import psutil
import pytest

from topicweave.utils import memory
from topicweave.utils.messages import InputError

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="needs Linux's limits")


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": 3e9}),
        ("0::/jobs/job-1/step", {"jobs/job-1/memory.max": 3e9, "jobs/job-1/step/memory.max": "max"}),
        ("5:cpu,cpuacct:/\n4:memory:/outside/the/container", {"memory/memory.limit_in_bytes": 3e9}),
        ("4:hugetlb,memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": 3e9}),
    ],
)
def test_respects_cgroup_limits(tmp_path, monkeypatch, groups, limits):
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit if limit == 'max' else int(limit)}\n")
    (tmp_path / "cgroup").write_text(groups)
    monkeypatch.setattr(memory, "PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    with pytest.raises(InputError, match=r"The job needs about 3.0 GB .* limit here is 3.0 GB.* Do less"):
        memory.require_memory(2.99e9, "The job", "Do less.")


@pytest.mark.parametrize(("name", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_rlimit_includes_current_usage(name, usage):
    process, resource = psutil.Process(), getattr(psutil, name)
    before = process.rlimit(resource)
    process.rlimit(resource, (getattr(process.memory_info(), usage) + 200_000_000, before[1]))
    try:
        memory.require_memory(1e8, "The job", "")
        with pytest.raises(InputError, match="limit here"):
            memory.require_memory(2.1e8, "The job", "")
    finally:
        process.rlimit(resource, before)
