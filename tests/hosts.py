"""Machines for a test: each has its own network, mounts, name and home. Their switch is a namespace too."""

import os
import subprocess
import sys
from pathlib import Path

from harness import clean_env
from programs import cannot, output, program

AS_ROOT = os.geteuid() == 0


class Namespaces:
    """A process that keeps namespaces alive until its stdin closes."""

    def __init__(self, *unshare):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.holder = subprocess.Popen([*unshare, "sh", "-c", "echo ready; exec cat"], **pipes)
        if not self.holder.stdout.readline():
            cannot("no namespaces")
        user = [] if AS_ROOT else ["--user", "--preserve-credentials"]
        self.enter = [program("nsenter"), f"--target={self.holder.pid}", "--net", "--mount", "--uts", *user]

    def ip(self, command):
        output(*self.enter, program("ip"), *command.split())


class Host(Namespaces):
    def __init__(self, network, name, address):
        super().__init__(*network.enter, program("unshare"), "--net", "--mount", "--uts")
        self.network, self.name, self.home = network, name, network.folder / name
        self.env = clean_env(self.home)
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"
        network.ip(f"link add name {name} type veth peer name eth0 netns {self.holder.pid}")
        network.ip(f"link set dev {name} master switch up")
        for command in ("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up"):
            self.ip(command)
        output(*self.enter, "sh", "-ec", f"hostname {name}; mount --bind {network.names} /etc/hosts")

    def hide(self, folder):
        output(*self.enter, "mount", "-t", "tmpfs", "none", os.fspath(folder))

    def plug(self, is_in):
        """Its own link stays up, so packets vanish as they do in a partition."""
        self.network.ip(f"link set dev {self.name} {'master switch' if is_in else 'nomaster'}")

    def start(self, argv, env):
        log = self.home / f"log-{len(self.network.processes)}"
        with log.open("w") as file:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            process = subprocess.Popen(self._command(argv), env=self.env | env, **pipes)
        process.log = log
        self.network.processes.append(process)
        return process

    def run(self, argv, env):
        return subprocess.run(self._command(argv), env=self.env | env, capture_output=True, text=True)

    def _command(self, argv):
        return [*self.enter, "env", f"--chdir={self.home}", *map(str, argv)]


class Network(Namespaces):
    """It has no way out, and hosts find each other by name."""

    def __init__(self, folder):
        super().__init__(program("unshare"), *([] if AS_ROOT else ["--map-root-user"]), "--net", "--mount", "--uts")
        self.folder, self.names, self.hosts, self.processes = folder, folder / "hosts", [], []
        self.names.write_text("127.0.0.1 localhost\n")
        self.ip("link add name switch type bridge")
        self.ip("link set dev switch up")

    def host(self, name):
        address = f"192.0.2.{len(self.hosts) + 1}"
        with self.names.open("a") as names:
            names.write(f"{address} {name}\n")
        self.hosts.append(Host(self, name, address))
        return self.hosts[-1]

    def close(self):
        for process in reversed(self.processes):
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
        for it in (*self.hosts, self):
            it.holder.communicate()
