"""Times shell commands in turns, so that a machine that slows down slows all of them."""

import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target/bench"
HOTDIFF = ROOT / "target/release/hotdiff"


@dataclass
class Timing:
    seconds: float
    #: The peak of the largest process.
    megabytes: float
    #: False if it was stopped, and so takes longer than `seconds`.
    finished: bool

    def __str__(self) -> str:
        return f"{'' if self.finished else 'over '}{self.seconds:.3g} s, {self.megabytes:.0f} MB"


def shell(line: str, folder: Path = WORK) -> str:
    return subprocess.run(["bash", "-eo", "pipefail", "-c", line], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def once(line: str, patience: float) -> Timing:
    # A child of this process would start with this process's own peak. perf takes the signal to stop for a normal end, so
    # without the trap the shell would go on with its next command.
    command = ["time", "-q", "-f", "%M", "-o", "peak", "bash", "-eo", "pipefail", "-c", f"trap exit INT; {line}"]
    with (WORK / "messages").open("w") as messages:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=WORK, stdout=subprocess.DEVNULL, stderr=messages, start_new_session=True)
        # `time` ignores this signal, and so still reports.
        timer = threading.Timer(patience, os.killpg, (process.pid, signal.SIGINT))
        timer.start()
        status = process.wait()
        seconds = time.perf_counter() - started
        timer.cancel()
    # hotdiff's verdicts are 0, 1 and 3.
    if seconds < patience and status not in ((0, 1, 3) if line.startswith(str(HOTDIFF)) else (0,)):
        raise SystemExit(f"{line}\n{(WORK / 'messages').read_text()}")
    return Timing(seconds, int((WORK / "peak").read_text().split()[-1]) / 1024, seconds < patience)


def race(*lines: str, patience: float = 600) -> list[Timing]:
    """The best of five runs of each line. One that has taken 20 s is not run again."""
    runs: list[list[Timing]] = [[] for _ in lines]
    for _ in range(5):
        for line, done in zip(lines, runs, strict=True):
            if sum(run.seconds for run in done) < 20:
                done.append(once(line, patience))
    return [Timing(min(it.seconds for it in done), max(it.megabytes for it in done), done[0].finished) for done in runs]
