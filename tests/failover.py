"""A primary and its replica, behind an address that moves or behind Sentinels."""

import contextlib
import select
import signal
import socket
import socketserver
import subprocess
import threading

import redis

from harness import RedisServer, free_port
from waiting import wait_until


class Door(socketserver.ThreadingTCPServer):
    """Leads each new connection to `target`, and leaves the old ones where they are, as DNS or a balancer does."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", free_port()), None)
        self.target = target
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, client, _):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                (server if source is client else client).sendall(data)


class Pair:
    """Takes the place of a RedisServer in a Cluster."""

    def __init__(self, folder, *options):
        options = ("--repl-diskless-sync-delay", "0", *options)
        self.primary, self.replica = (RedisServer(folder / name, *options) for name in ("one", "two"))
        self.follow()

    @property
    def client(self):
        return self.primary.client

    def follow(self):
        self.replica.client.replicaof("127.0.0.1", self.primary.port)

    def wait_for_replica(self):
        """Return when it has all that the primary has now."""
        wait_until(lambda: self.client.info("replication").get("slave0", {}).get("state") == "online")
        offset = self.client.info("replication")["master_repl_offset"]
        wait_until(lambda: self.replica.client.info("replication")["slave_repl_offset"] >= offset)

    def swap(self):
        self.primary, self.replica = self.replica, self.primary

    def close(self):
        self.primary.kill()
        self.replica.kill()


class PairBehindDoor(Pair):
    def __init__(self, folder, *options):
        super().__init__(folder, *options)
        self.door = Door(self.primary.port)
        self.url = f"redis://127.0.0.1:{self.door.server_address[1]}"

    def fail_over(self, old):
        """The old primary is `demoted` to a replica, is `frozen`, or stays `unaware` and goes on taking writes."""
        self.wait_for_replica()
        if old == "demoted":
            self.client.execute_command("FAILOVER", "TO", "127.0.0.1", self.replica.port)
            wait_until(lambda: self.replica.client.info("replication")["role"] == "master")
        else:
            if old == "frozen":
                self.primary.process.send_signal(signal.SIGSTOP)
            self.replica.client.replicaof("NO", "ONE")
        self.swap()
        self.door.target = self.primary.port

    def replace_replica(self):
        self.replica.kill()
        self.replica.start()
        self.follow()

    def close(self):
        self.door.shutdown()
        self.door.server_close()
        super().close()


class PairBehindSentinels(Pair):
    """The URL also names a Sentinel that is not there."""

    def __init__(self, folder, *options):
        super().__init__(folder, *options)
        self.wait_for_replica()  # a Sentinel looks for replicas at its start, and then every ten seconds
        port = free_port()
        settings = f"bind 127.0.0.1\nport {port}\nrequirepass watch/word\n"
        (folder / "sentinel.conf").write_text(f"{settings}sentinel monitor fleet 127.0.0.1 {self.primary.port} 1\n")
        argv = [self.primary.argv[0], folder / "sentinel.conf", "--sentinel"]
        self.process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL)
        self.sentinel = redis.Redis("127.0.0.1", port, password="watch/word", protocol=2)
        self.url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/fleet/0?sentinel_password=watch%2Fword"
        wait_until(lambda: self._can("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "fleet"))

    def fail_over(self):
        wait_until(lambda: self._can("SENTINEL", "FAILOVER", "fleet"))
        wait_until(self._is_replica_promoted)
        self.swap()

    def close(self):
        self.process.kill()
        self.process.wait()
        super().close()

    def _is_replica_promoted(self):
        with contextlib.suppress(redis.ConnectionError):  # a promotion cuts off its clients
            return self.replica.client.info("replication")["role"] == "master"

    def _can(self, *command):
        with contextlib.suppress(redis.RedisError):
            return self.sentinel.execute_command(*command)
