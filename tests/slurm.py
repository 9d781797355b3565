"""A private one-node Slurm that listens on the loopback address alone."""

import contextlib
import getpass
import os
import socket
import subprocess

from tests.commands import wait_until

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge
StateSaveLocation={directory}
SlurmdSpoolDir={directory}
SlurmctldPidFile={directory}/controller.pid
SlurmdPidFile={directory}/node.pid
SlurmctldLogFile={directory}/controller.log
SlurmdLogFile={directory}/node.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
MaxArraySize=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
"""


@contextlib.contextmanager
def start_cluster(directory):
    """Gives the environment in which sbatch and srun use it."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        ports = [server.getsockname()[1] for server in servers]
    (directory / "slurm.conf").write_text(
        CONFIG.format(ports=ports, user=getpass.getuser(), directory=directory)
    )
    (directory / "key").write_bytes(os.urandom(64))
    (directory / "key").chmod(0o600)
    env = {**os.environ, "SLURM_CONF": str(directory / "slurm.conf"), "GLOO_SOCKET_IFNAME": "lo"}
    munge = ["munged", "--foreground", "--force", f"--socket={directory}/munge"]
    munge += [f"--{name}-file={directory}/{name}" for name in ("key", "pid", "seed")]
    with contextlib.ExitStack() as stack:
        for daemon in (munge, ["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"]):
            process = subprocess.Popen(daemon, env=env, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.terminate)
            wait_until(lambda: (directory / "munge").exists())
        stack.callback(subprocess.run, ["scancel", "--me"], env=env)
        wait_until(lambda: read_command_output(env, "sinfo", "--noheader", "--format=%t") == "idle")
        yield env


def read_command_output(env, *command):
    return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()
