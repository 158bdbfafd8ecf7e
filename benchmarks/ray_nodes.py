"""A Ray cluster on this machine, which listens on loopback and calls no other host."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

LOCAL = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # No URL, or the head would report to Ray's makers that statistics are off.
    "RAY_USAGE_STATS_REPORT_URL": "off",
    # Or Ray would find its address by routing toward a public one, and listen on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@dataclass(frozen=True)
class Nodes:
    address: str
    token: str
    process: psutil.Process

    @property
    def environment(self):
        """For a command that is to use the cluster."""
        return LOCAL | {"COPYLIFT_RAY_ADDRESS": self.address, "COPYLIFT_RAY_TOKEN": self.token}

    def busy_workers(self):
        busy = []
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if " ".join(child.cmdline()).startswith("ray::MapBatches"):
                    busy.append(child)
        return busy


@contextmanager
def local_nodes(count, store_megabytes=200):
    """Each has one core, and knows no workspace, database or model cache."""
    token = secrets.token_hex(32)
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as folder:  # its sockets' paths must be short
        # Without this file Ray asks the clouds' metadata services where it runs, even with statistics off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        own = {"HOME": folder, "RAY_TMPDIR": folder, "HF_HOME": folder, "HF_HUB_OFFLINE": "1"}
        own["RAY_worker_niceness"] = "0"  # or its workers would starve beside other work
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("COPYLIFT", "HF"))
        }
        with subprocess.Popen(
            [sys.executable, "-P", __file__, str(count), str(store_megabytes)],
            env=inherited | LOCAL | own | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            nodes = Nodes(process.stdout.readline().strip(), token, psutil.Process(process.pid))
            assert nodes.address, "Ray did not start"
            try:
                yield nodes
            finally:
                started = nodes.process.children(recursive=True)
                for child in [nodes.process, *started]:
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                process.wait()
                psutil.wait_procs(started, timeout=2)


def _serve(count, store_megabytes):
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": store_megabytes << 20, "node_ip_address": "127.0.0.1"}
    node |= {"dashboard_agent_listen_port": 0, "include_log_monitor": False}
    cluster = Cluster(enable_token_auth=True)
    cluster.add_node(**node, include_dashboard=False, no_monitor=True)
    for _ in range(count - 1):
        cluster.add_node(**node)
    print(cluster.address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
