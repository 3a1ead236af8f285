"""The memory and cores that this process may use.

Libraries read only the root control group, and miss the nested ones of systemd and Slurm.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_USABLE = 0.8  # of the free memory, since estimates can be low
# numba's libraries and the threads' stacks and heaps map this much, and hardly touch it.
_RESERVED_ADDRESSES, _RESERVED_DATA = 500 * 10**6, 250 * 10**6


def available_bytes() -> int:
    """What a plan may use of the free memory, and of the room under `ulimit` and in each control group."""
    import psutil

    room = [psutil.virtual_memory().available, *_room_in_groups()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        mapped = process.memory_info()
        used = {psutil.RLIMIT_AS: mapped.vms + _RESERVED_ADDRESSES, psutil.RLIMIT_DATA: mapped.data + _RESERVED_DATA}
        room += [cap - used[kind] for kind in used if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY]
    return max(0, int(_USABLE * min(room)))


def available_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min((allowed, *_cpu_quotas()))


def _room_in_groups() -> Iterator[int]:
    """Each limit, less what the group's processes hold. Cached files do not count, as they give way."""
    for version, folder in _groups("memory"):
        limit, held = ("memory.max", "anon") if version == 2 else ("memory.limit_in_bytes", "total_rss")
        with suppress(OSError, ValueError):  # where there is no limit, the file is missing or holds "max"
            cap, usage = int((folder / limit).read_text()), (folder / "memory.stat").read_text().split()
            yield cap - (int(usage[usage.index(held) + 1]) if held in usage else 0)


@cache
def _cpu_quotas() -> list[int]:
    quotas = []
    for version, folder in _groups("cpu"):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
            quotas += [math.ceil(quota / period)] * (quota > 0)
    return quotas


def _groups(controller: str) -> Iterator[tuple[int, Path]]:
    """The version and folder of each control group that holds this process, from its own up to the root."""
    with suppress(OSError):  # only Linux has them
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                version, root = (1, _GROUPS / controller) if controllers else (2, _GROUPS)
                own = Path(path.lstrip("/"))
                yield from ((version, root / group) for group in (own, *own.parents))
