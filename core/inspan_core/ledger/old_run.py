"""One run of format 1, rewritten in format 2. The old names, and the sentences that stood for codes, are only here."""

import io
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_core.globs import THIS_FOLDER
from inspan_core.job.entry import kind_of
from inspan_core.job.workstream import Defaults, Workstream
from inspan_core.ledger.blob_store import Blob, BlobStore
from inspan_core.ledger.gate_runs import PastGateRun
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.old_repositories import hold_old_repositories
from inspan_core.ledger.run_view import is_priced
from inspan_core.ledger.stored_run import ALL_RUNS, EVENTS_AT_ONCE
from inspan_core.run.gate_run import GateRun
from inspan_core.run.reason import ReasonCode
from inspan_core.run.source import Source

Fields = dict[str, str]

RUN_FIELDS = {
    "terms": "settings",
    "lanes": "branches",
    "finale": "runs_last",
    "attendant": "local_worker",
    "attendant_pid": "local_worker_pid",
    "own:": "local:",
}
WORKSTREAM_FIELDS = {
    "lane": "branch",
    "spoke_to": "conversation_backend",
    "limited": "rate_limits",
    "outcome": "ending",
    "growth": "additions",
    "masked": "saved:masked",
    "rules": "saved:rules",
    "writer": "saved:writer",
    "step:": "saved:step:",
}
INHERITED_BY_PLANS = Defaults.model_fields.keys() - {"expect", "attempts", "output_schema"}
"""Those three a planner has for itself."""
SENTENCES: dict[str, ReasonCode] = {
    "it needs .*, which": "need_not_done",
    "it runs when all": "runs_last",
    "stopping$": "stopping",
    "it was (cancelled|interrupted|terminated)": "cancelled",
    "its question was answered": "question_answered",
    "nobody answered": "question_lapsed",
    "it has a new note": "new_note",
    "its worker .* was lost": "worker_lost",
    "its worker .* was stopped": "worker_stopped",
    "its worker slept": "worker_slept",
    "its lease was lost|its worker .* lost touch": "lease_lost",
    r"\d+ workers .*were lost": "kills_workers",
    "it moved from": "failover",
    r"\S+ was rate-limited": "rate_limited",
    r"\S+ on \S+: The login was refused": "login_refused",
    "it conflicts with": "conflict",
    "to mend its work": "repair",
    "gate red together": "gate_red_together",
    "gate red on base": "gate_red_on_base",
    "gate red": "gate_red",
    "the gate .* cannot run": "gate_cannot_run",
    "setup failed": "setup_failed",
    "it made no change": "no_change",
    "it gave no answer": "no_answer",
    "it changes protected": "protected_path",
    "it holds a secret": "secret",
    "it leaves conflict markers": "conflict_markers",
    "a change cannot travel|it left its work on": "cannot_travel",
    "the step .* did not approve": "not_approved",
    "the recipe ": "recipe_failed",
    "the goal is not achieved": "goal_not_achieved",
    "its agent was cut short": "cut_short",
    "it timed out": "timed_out",
    "it was idle": "idle",
    "its agent kept starting": "runaway",
    "(its|the run's) budget of": "budget_spent",
    "its max_tokens": "tokens_spent",
    "(neither )?a budget .*hold": "budget_cannot_hold",
    "the disk of .* is full": "disk_full",
    "its work could not be saved": "work_not_saved",
    "it could not land": "landing_failed",
    "a bug in inspan": "bug",
    "AMPLIHACK_AGENT_BINARY is not set": "no_agent_binary",
}


class OldRun:
    """Reads at once, and gathers its writes into one transaction."""

    def __init__(self, ledger: Ledger, run: str) -> None:
        self._ledger = ledger
        self._run = run
        self._changes = ledger.redis.pipeline()
        self._fields = self._hash()
        self._fields["terms"] = _with_stars_in_one_folder(self._fields["terms"])
        ids = map(bytes.decode, ledger.redis.lrange(self._key("ids"), 0, -1))
        self._workstreams = {workstream: self._hash("ws", workstream) for workstream in ids}

    def upgrade(self, created: float) -> None:
        fields = _renamed(self._fields, RUN_FIELDS) | {"job": self._keep(json.dumps(self._job()).encode())}
        if is_priced(fields, self._workstreams.values()):
            fields["priced"] = "1"
        self._replace(self._key(), {name: value for name, value in fields.items() if name not in ("topic", "document")})
        for workstream, old in self._workstreams.items():
            self._upgrade_workstream(workstream, old)
        for number in range(1, int(self._fields["lanes"]) + 1):
            self._upgrade_branch(number)
            self._upgrade_merge_queue(number)
        for name in ("bundles", "files"):
            for field, content in self._ledger.redis.hscan_iter(self._key(name), count=10):
                self._changes.hset(self._key(name), field, self._keep(content))
        self._changes.unlink(self._key("conversations"))
        self._upgrade_events()
        self._changes.zadd(ALL_RUNS, {self._run: created}).zrem(key("runs"), self._run).execute()

    def _job(self) -> dict[str, Any]:
        """Format 1 kept no job, but its workstreams say what it was."""
        specs = [json.loads(row["spec"]) for row in self._workstreams.values()]
        settings = json.loads(self._fields["terms"])
        workspace = {name: settings[name] for name in ("setup", "keep", "env", "read", "write")}
        first, mission = specs[0], specs[0].get("mission")
        if not mission:
            listed = [{name: spec[name] for name in spec if name in Workstream.model_fields} for spec in specs]
            return {"workstreams": listed, "verify": first.get("job_verify", ""), "workspace": workspace}
        job = {
            "repo": first.get("repo", ""),
            "verify": mission.get("verify", ""),
            "workspace": workspace | {"setup": mission.get("setup", "")},
            "defaults": {name: first[name] for name in first if name in INHERITED_BY_PLANS},
        }
        if mission["kind"] == "plan":
            return job | {"goal": mission["goal"], "rounds": mission.get("rounds", 3)}
        shape = {"depth": mission.get("rounds", 3), "breadth": mission.get("breadth", 3)}
        return job | {"research": {"topic": mission["goal"], "document": self._fields.get("document", ""), **shape}}

    def _upgrade_workstream(self, workstream: str, old: Fields) -> None:
        new = _workstream_fields(old)
        if "reason" in old:
            new["reason_code"] = _code(old["reason"], old["state"])
        if "incidents" in old:
            new["incidents"] = "".join(f"{_code(text)} {text}\n" for text in old["incidents"].split("\n") if text)
        if "growth" in old:
            growth = json.loads(old["growth"])
            rows = [row | {"fields": _workstream_fields(row["fields"])} for row in growth["workstreams"]]
            new["additions"] = json.dumps({"workstreams": rows, "fields": _renamed(growth["fields"], RUN_FIELDS)})
        if conversation := self._ledger.redis.hget(self._key("conversations"), workstream):
            new["conversation"] = self._keep(conversation)
        self._replace(self._key("ws", workstream), new)

    def _upgrade_branch(self, number: int) -> None:
        fields = self._hash("lane", number)
        branch = json.loads(fields.pop("lane"))
        branch["name"] = branch.pop("branch")
        hold_old_repositories(self._ledger, self._changes, self._run, Source.from_dict(branch["source"]).history_keys)
        fields.pop("token", None)  # no worker of format 1 is left to have its lease
        fields.pop("repairing", None)
        self._replace(self._key("branch", number), fields | {"branch": json.dumps(branch), "alerts": "1"})
        if self._ledger.redis.exists(self._key("lane", number, "gates")):
            self._changes.rename(self._key("lane", number, "gates"), self._key("branch", number, "gates"))
        self._changes.unlink(self._key("lane", number), self._key("lane", number, "verdicts"))
        self._changes.zrem(key("leases"), f"{self._run} lane {number}")
        self._changes.srem(key("lanes"), f"{self._run} {number}")
        if self._fields["state"] == "running":
            self._changes.zadd(key("branches", "due"), {f"{self._run} {number}": 0})

    def _upgrade_merge_queue(self, number: int) -> None:
        """Held work, and work that waited to repair, had lists of their own. The queue judges both anew."""
        for name in ("waiting", "held", "repairs"):
            for workstream, since in self._ledger.redis.zrange(self._key("lane", number, name), 0, -1, withscores=True):
                fields = {"state": "landing", "accepted": 1, "queued": int(since)}
                self._changes.hset(self._key("ws", workstream.decode()), mapping=fields)
                self._changes.zadd(self._key("branch", number, "waiting"), {workstream: since})
                if name == "repairs":
                    self._changes.hincrby(self._key(), "n:waiting", -1).hincrby(self._key(), "n:landing", 1)
            self._changes.unlink(self._key("lane", number, name))

    def _upgrade_events(self) -> None:
        """Write the stream of states; and keep the red gate runs, which only the events told of."""
        red_gates = RedGates({name: json.loads(row.get("gates", "[]")) for name, row in self._workstreams.items()})
        blamed, places = defaultdict(list), itertools.count()
        for entry_id, event in self._events():
            if found := red_gates.hear(event):
                self._changes.rpush(self._key("gate_runs"), found.to_json())
                blamed[event["ws"]].append(str(next(places)))
                self._changes.hset(self._key("gate_runs", "blamed"), event["ws"], " ".join(blamed[event["ws"]]))
            if event["kind"] in ("state", "run", "incident", "warning"):
                coded = {"code": _code(event["text"], event["state"])} if event["text"] else {}
                self._changes.xadd(self._key("states"), event | coded, id=entry_id)

    def _events(self) -> Iterator[tuple[bytes, Fields]]:
        after = b"0"
        while entries := self._ledger.redis.xrange(self._key("events"), b"(" + after, count=EVENTS_AT_ONCE):
            for after, fields in entries:
                yield after, _decoded(fields)

    def _keep(self, content: bytes) -> str:
        """Write a blob, and have the transaction keep it. Return its name."""
        name = Blob.of(content).name
        BlobStore.of_run(self._ledger, self._run).put(name, io.BytesIO(content))
        self._changes.persist(self._key("blob", name)).hincrby(self._key("blobs"), name, 1)
        return name

    def _replace(self, hash_key: str, fields: Mapping[str, str]) -> None:
        self._changes.delete(hash_key).hset(hash_key, mapping=fields)

    def _hash(self, *parts: str | int) -> Fields:
        return _decoded(self._ledger.redis.hgetall(self._key(*parts)))

    def _key(self, *parts: str | int) -> str:
        return key("run", self._run, *parts)


class RedGates:
    """An attempt logged every gate, and its next move said whether that was red. Landing logged only red ones."""

    def __init__(self, gates: Mapping[str, list[str]]) -> None:
        self._gates = gates
        self._states: Fields = {}
        self._latest: dict[str, tuple[str, str]] = {}

    def hear(self, event: Fields) -> PastGateRun | None:
        workstream, kind, text = event["ws"], event["kind"], event["text"]
        command = text.removeprefix("Running `").removesuffix("`")
        if kind == "note" and command in self._gates.get(workstream, ()):
            self._latest[workstream] = command, ""
        elif kind == "output" and self._states.get(workstream) == "landing":
            return _red(" and ".join(self._gates[workstream]), text, is_clean=True)
        elif kind == "output" and workstream in self._latest:
            self._latest[workstream] = self._latest[workstream][0], text
        elif kind == "state":
            self._states[workstream] = event["state"]
            latest = self._latest.pop(workstream, None)
            if latest and text.startswith("gate red"):
                return _red(*latest, is_clean=False)
        return None


def _red(command: str, output: str, *, is_clean: bool) -> PastGateRun:
    return PastGateRun(GateRun("", command, "", "red", output, seconds=0, exit_status=1), is_clean)


def _with_stars_in_one_folder(terms: str) -> str:
    """That is what a star in `keep` meant."""
    settings = json.loads(terms)
    keep = [THIS_FOLDER + glob if "*" in glob else glob for glob in settings["keep"]]
    return json.dumps(settings | {"keep": keep})


def _workstream_fields(old: Mapping[str, Any]) -> Fields:
    spec = json.loads(old["spec"])
    if mission := spec.pop("mission", None):
        spec |= {"kind": mission["kind"], "round": mission.get("round", 0), "verify": "", "job_verify": ""}
        spec |= {"reviewed": mission.get("members", []), "plan": mission.get("plan")}
    else:
        spec["kind"] = kind_of(spec.get("action"), spec.get("recipe", ""), spec.get("expect"))
    return _renamed(old, WORKSTREAM_FIELDS) | {"spec": json.dumps(spec)}


def _renamed(fields: Mapping[str, Any], names: Mapping[str, str]) -> Fields:
    """A name that ends in a colon stands for all that begin with it."""
    renamed = {}
    for name, value in fields.items():
        prefix, colon, rest = name.partition(":")
        renamed[names.get(prefix + colon, prefix + colon) + rest] = value
    return renamed


def _code(text: str, state: str = "") -> ReasonCode:
    if state == "asking":
        return "question"
    if state == "cancelled":
        return "cancelled"
    for sentence, code in SENTENCES.items():
        if re.match(sentence, text, re.DOTALL):
            return code
    return "unknown"


def _decoded(fields: Mapping[bytes, bytes]) -> Fields:
    return {name.decode(): value.decode() for name, value in fields.items()}
