"""Kills, power cuts, full disks and damage, many times over. Any wrong outcome stops it.

It needs root on Linux: the store lies on a small ext4 image of its own, which is cut off without a flush or filled up.
"""

import fcntl
import os
import random
import shutil
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path

import coocdb
from tests import faults
from tools import measure
from tools.measure import machine, print_table

EXT4_SHUTDOWN, WITHOUT_FLUSH = 0x8004587D, struct.pack("I", 2)


class ScratchDisk:
    def __init__(self, folder: Path) -> None:
        self.path, self._image = folder / "disk", folder / "disk.img"
        self.path.mkdir()
        subprocess.run(
            ["mkfs.ext4", "-q", "-b", "4096", "-m", "0", self._image, "32M"], check=True, capture_output=True
        )
        self.mount()

    def mount(self, options: str = "loop") -> None:
        subprocess.run(["mount", "-o", options, self._image, self.path], check=True)

    def unmount(self) -> None:
        subprocess.run(["umount", self.path], check=True)

    def sync(self) -> None:
        subprocess.run(["sync", "--file-system", self.path], check=True)

    def cut_power(self) -> None:
        """Drop every write that was not synced."""
        assert self.path.is_mount()
        descriptor = os.open(self.path, os.O_RDONLY)
        fcntl.ioctl(descriptor, EXT4_SHUTDOWN, WITHOUT_FLUSH)
        os.close(descriptor)
        self.unmount()
        self.mount()


def trials(folder: Path, disk: ScratchDisk, n: int) -> Iterator[tuple[str, Counter[str]]]:
    scenario, chance = faults.Scenario(folder, disk.path / "s.cooc"), random.Random(0)

    def outcome(operation: str, code: int) -> str:
        return "after" if scenario.verify(operation, code) else "before"

    def killed(operation: str, power_cut: bool, step: int | None = None) -> tuple[int, str]:
        scenario.reset()
        disk.sync()
        code = scenario.kill(operation, chance) if step is None else scenario.stop_at_step(operation, step)
        if power_cut:
            disk.cut_power()
        return code, outcome(operation, code)

    def at_each_step(operation: str) -> Iterator[str]:
        for step in count():
            code, result = killed(operation, True, step)
            yield result
            if code == faults.RIGHT:
                return

    def on_a_full_disk(operation: str) -> str:
        scenario.reset()
        disk.sync()
        with (disk.path / "ballast").open("wb") as ballast:
            room = int(2 ** chance.uniform(12, 22))
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(disk.path).free - room)
        code = faults.end_of(faults.start_child(lambda: scenario.apply(operation)))
        (disk.path / "ballast").unlink()
        return outcome(operation, code)

    def damaged(kind: str) -> str:
        scenario.reset()
        return {faults.RIGHT: "right answers", faults.REFUSED: "a clear error"}.get(
            scenario.damage(chance, kind), "crash"
        )

    operations = list(islice(cycle(faults.OPERATIONS), n))
    kills = (killed(operation, power_cut=number % 8 < 4)[1] for number, operation in enumerate(operations))
    yield "`kill -9` at a random time; for half, then a power cut", Counter(kills)
    yield "A power cut around each step", Counter(one for name in faults.OPERATIONS for one in at_each_step(name))
    yield "4 KiB to 4 MiB of free disk", Counter(map(on_a_full_disk, operations[: n // 5]))
    yield "A flipped bit", Counter(damaged("flip") for _ in range(n))
    yield "A truncation", Counter(damaged("cut") for _ in range(n // 5))
    yield "A flipped bit aimed at LMDB's own structure", Counter(damaged("structure") for _ in range(n // 5))
    scenario.reset()
    disk.unmount()
    disk.mount("loop,ro")
    assert faults.state_of(scenario.path) == scenario.before
    with coocdb.open(scenario.path) as store:
        yield "A read-only mount", Counter({"right answers": int(store.check().ok)})
    answers = faults.read_during_writes(folder / "busy.cooc", n_writes=n // 5, n_processes=4)
    yield f"4 reading processes, with threads and forks, during {n // 5} additions", Counter({"right answers": answers})


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        disk = ScratchDisk(Path(folder))
        try:
            results = trials(Path(folder), disk, arguments.trials)
            rows = (
                [name, f"{n.total():,}", ", ".join(f"{k}: {v:,}" for k, v in n.most_common())] for name, n in results
            )
            print_table(["Fault", "Trials", "Outcomes"], rows)
        finally:
            disk.unmount()


if __name__ == "__main__":
    main()
