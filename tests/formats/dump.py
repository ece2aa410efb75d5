"""A Redis as JSON, which every server version can load. To record a new format: python -m formats.dump, in tests/."""

import base64
import json
import os
import tempfile
from pathlib import Path

from harness import Cluster, Repo, agent
from inspan import Memory
from inspan_core.ledger.upgrade import FORMAT

READERS = {
    b"string": lambda client, name: [["SET", name, client.get(name)]],
    b"hash": lambda client, name: [["HSET", name, *pair] for pair in client.hgetall(name).items()],
    b"list": lambda client, name: [["RPUSH", name, *client.lrange(name, 0, -1)]],
    b"set": lambda client, name: [["SADD", name, *client.smembers(name)]],
    b"zset": lambda client, name: [
        ["ZADD", name, repr(score), member] for member, score in client.zrange(name, 0, -1, withscores=True)
    ],
    b"stream": lambda client, name: [
        ["XADD", name, at, *(word for pair in fields.items() for word in pair)] for at, fields in client.xrange(name)
    ],
}


def save(client, path):
    names = [name for name in sorted(client.scan_iter()) if b":celery:" not in name]
    commands = (command for name in names for command in READERS[client.type(name)](client, name))
    path.write_text("".join(json.dumps(list(map(_text, command))) + "\n" for command in commands))


def load(client, path):
    for line in path.read_text().splitlines():
        client.execute_command(
            *(it if isinstance(it, str) else base64.b64decode(it["base64"]) for it in json.loads(line))
        )


def _text(word):
    if isinstance(word, str):
        return word
    return word.decode() if word.isascii() and b"\0" not in word else {"base64": base64.b64encode(word).decode()}


def record(folder):
    repo, cluster = Repo(folder / "project", {"README.md": "A project.\n"}), Cluster(folder / "cluster")
    os.environ.update(HOME=str(folder), INSPAN_URL=cluster.url, INSPAN_EMBEDDINGS="off")
    try:
        worker = cluster.start_worker("mock")
        cluster.run(
            repo,
            agent('echo one > a; echo "Ids are UUIDs." >> $INSPAN_FACTS', id="landed", say="Added a.", memory="team"),
            agent("echo $INSPAN_ATTEMPT >> b", id="red", needs="landed", verify="grep 2 b", attempts=1),
            {"id": "skipped", "task": "Sum up.", "backend": "mock", "expect": "answer", "needs": "red"},
            branch="night",
            verify="test -e a",
            budget=5,
        )
        for owner, at in [("Anvil", "2026-01-01"), ("Bellows", "2026-06-01")]:
            Memory("team").add(f"{owner} owns billing.", source="teams.md", at=at, entity="billing", attribute="owner")
        cluster.fleet.drain(worker.name)
        save(cluster.redis.client, Path(__file__).with_name(f"version-{FORMAT}.jsonl"))
    finally:
        cluster.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="inspan-") as scratch:
        record(Path(scratch))
