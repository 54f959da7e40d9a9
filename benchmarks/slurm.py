"""Run the scripts of docs/clusters.md on a one-node Slurm of its own, on loopback: python -m benchmarks.slurm.

Needs root, and Debian's slurm-wlm and munge. The Dask example needs dask-jobqueue.
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.measuring import ROOT
from benchmarks.rehearsal import agree, leftovers, scan, write_cohort

CONFIGURATION = """\
ClusterName=gwasieve
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_until(holds: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(output("squeue") + output("sinfo"))
        time.sleep(0.5)


@contextmanager
def slurm(folder: Path) -> Iterator[None]:
    folder.chmod(0o755)  # munged insists
    host = socket.gethostname()
    if not socket.gethostbyname(host).startswith("127."):
        sys.exit(f"Slurm would listen on the address of {host}, which is not loopback.")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host.split(".")[0], folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    subprocess.run(["mungekey", f"--keyfile={folder}/munge.key"], check=True)
    munge = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("w"))
        for command in (
            ["munged", "-F", f"--socket={folder}/munge.socket", *munge],
            ["slurmctld", "-D"],
            ["slurmd", "-D"],
        ):
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            wait_until((folder / "munge.socket").exists, 10)
        try:
            wait_until(lambda: output("sinfo", "-h", "-o", "%t") == "idle", 60)
            yield
        except BaseException:
            print(*(path.read_text()[-2000:] for path in (folder / "daemons.log", *folder.glob("*.out"))), sep="\n")
            raise
        finally:
            output("scancel", "--partition=all")
            wait_until(lambda: not output("squeue", "-h"), 60)


def main() -> None:
    page = (ROOT / "docs/clusters.md").read_text()
    script, submission = re.findall(r"(?s)```bash\n(.*?)```", page)
    (example,) = re.findall(r"(?s)```python\n(.*?)```", page)
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as name, slurm(folder := Path(name)):
        scan(*write_cohort(folder), f"--out={folder}/whole")
        (folder / "scan.sbatch").write_text(script)
        subprocess.run(["bash", "-ec", submission], cwd=folder, check=True)
        wait_until(lambda: not output("squeue", "-h"), 600)
        assert sum("is done" in log.read_text() for log in folder.glob("slurm-*_*.out")) == 4
        assert agree(folder / "whole", folder / "results") and not leftovers(folder / "results")
        print("The job array agrees with one process.", flush=True)
        subprocess.run([sys.executable, "-c", example.replace('"ib0"', '"lo"')], cwd=folder, check=True, timeout=600)
        assert agree(folder / "whole", folder / "on-dask")
        print("Dask on Slurm agrees with one process.")


if __name__ == "__main__":
    main()
