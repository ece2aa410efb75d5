"""The ledger's state machine on its own, on fakeredis; under `make valkey`, on that server."""

import contextlib
import json
from collections import Counter
from dataclasses import replace

import fakeredis
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from harness import OTHER_SERVER, RedisServer
from inspan import Job
from inspan.submit.submission import Submission
from inspan_core.job.graph import Graph
from inspan_core.job.rows import row_of
from inspan_core.job.spec import Spec
from inspan_core.ledger import workers
from inspan_core.ledger.amendment import Amendment, Stale
from inspan_core.ledger.attempt_store import AttemptStore, Checkpoint
from inspan_core.ledger.batch import Batch
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.gate_runs import GateRuns
from inspan_core.ledger.lease import Lease, Leaseholder, LeaseLost, new_token
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.news import News
from inspan_core.ledger.outline import Outline
from inspan_core.ledger.queue_store import QueueStore
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.ledger.trial_claim import TrialClaim
from inspan_core.ledger.versions import Declined
from inspan_core.run.branch import Branch
from inspan_core.run.gate import Gate
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_core.run.results import ENDED
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.source import Source
from inspan_core.run.trial import StackedWork, TrialFailure, TrialPlan
from inspan_core.run.work import Work
from inspan_core.run.worker_info import WorkerInfo
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.backends.protocol import Done, Usage
from inspan_worker.process.masker import Masker

BACKENDS = ["mock", "mini"]
GATE = Gate("true")
STEPS = ["add", "merge", "regate", "revert", "put", "redo", "drop", "gate", "backend", "choose", "candidates"]
MOVES = {
    "": {"waiting", "ready"},
    "waiting": {"ready", "landing", "done", "failed", "skipped", "cancelled", "dropped"},
    "ready": {"waiting", "ready", "running", "failed", "cancelled", "dropped"},
    "running": {"waiting", "ready", "asking", "landing", "done", "failed", "cancelled", "dropped"},
    "asking": {"waiting", "ready", "failed", "cancelled", "dropped"},
    "landing": {"waiting", "landing", "done", "ready", "failed", "cancelled", "dropped"},
    "done": {"waiting", "dropped"},
    "failed": {"waiting", "dropped"},
    "skipped": {"waiting", "dropped"},
    "cancelled": {"waiting", "dropped"},
    "dropped": {"waiting"},
}


@pytest.fixture(scope="module", autouse=bool(OTHER_SERVER))
def other_server(tmp_path_factory):
    Bench.server = RedisServer(tmp_path_factory.mktemp("ledger") / "server")
    yield
    Bench.server.kill()


class Bench:
    """One worker, and runs whose single branch needs no repository."""

    server = None

    def __init__(self):
        client = self.server.client if self.server else fakeredis.FakeRedis(server=fakeredis.FakeServer())
        client.flushall()
        self.ledger = Ledger(client)
        self.redis = self.ledger.redis
        self.holder = Leaseholder(self.ledger, "worker", 3600)
        self.info = WorkerInfo("worker", "host", 1, 0, 8, dict.fromkeys(BACKENDS, "nobody"))
        self.commits = 0

    def submit(self, *workstreams, gate_slots=None):
        job = Job(repo="none", workstreams=[{"task": "x", "backend": "mock", **it} for it in workstreams])
        rows = Submission(job, {}).rows()
        for row in rows:
            row["fields"] |= {"branch": 1, "gates": '["true"]'}
        record = StoredRun(self.ledger, f"r{self.redis.zcard(key('runs', 'all'))}")
        stored_settings = RunSettings(gate_slots=gate_slots).to_json()
        fields = {"settings": stored_settings, "backends": " ".join(BACKENDS), "fails_over": 1}
        self.heartbeat()
        record.create(
            ["fingerprint"],
            job.to_stored(),
            fields,
            [Branch(Source("repo", "/repo", False), "branch", "base")],
            rows,
            {},
        )
        return record

    def claim(self, backend="mock"):
        """Each backend has one account, and a model's name up to its slash is another."""
        while claim := Claim.take(self.holder, backend):
            with contextlib.suppress(Declined):
                claim.name_payer(
                    f"{backend}-{claim.spec.model.partition('/')[0]} -{claim.spec.model.partition('/')[2]}"
                )
                return claim
        return None

    def finish(self, claim, verdict, code="unknown", is_about_model=False, **news):
        self.commits += 1
        work = Work(f"commit-{self.commits}", "base", ["base"], "message", b"bundle", tree=f"tree-{self.commits}")
        outcome = Outcome(verdict, Reason(code, "because"), wait_s=3600, is_about_model=is_about_model)
        checkpoint = Checkpoint(work)
        if claim.contenders:
            checkpoint = Checkpoint()
        if claim.contenders and verdict in ("land", "done"):
            outcome = replace(outcome, verdict="judged", ranking=[it.number for it in reversed(claim.contenders)])
        elif claim.candidate and verdict in ("land", "done"):
            outcome = Outcome("compete", size=self.commits % 3, may_land=verdict == "land")
        AttemptStore(claim.lease).finish(outcome, News(**news), checkpoint)

    def look(self, run):
        return Batch.take(Lease(self.holder, run.id, "branch", "1"))

    def heartbeat(self, *leases):
        return workers.send_heartbeat(self.holder, self.info, leases)

    def let_pass(self, zset):
        """Make every deadline in a sorted set a thing of the past."""
        for member in self.redis.zrange(key(zset), 0, -1):
            self.redis.zadd(key(zset), {member: 0})
        self.redis.hset(key("upkeep"), mapping={"reap_after": 0, "ticked": 2**50})
        self.heartbeat()

    def wakeups(self):
        return self.redis.llen(key("celery", "mock"))


def retry(run, name=None, note=None):
    amendment = Amendment(run)
    amendment.retry([name] if name else None, note)
    return amendment.commit()


def steps_of(works):
    return [StackedWork(work.spec.id, work.commit, f"{work.commit}-on-{number}") for number, work in enumerate(works)]


def land(batch, works):
    return QueueStore(batch).land(steps_of(works), [GATE], b"head", [])


def add_trial(batch, works, *, is_careful=False):
    plan = TrialPlan("line" if works else "base", batch.head, steps_of(works), [GATE], None)
    bundle = plan.commit.encode() if works else None
    QueueStore(batch).add_trial(plan, bundle, is_careful=is_careful, can_wait=not works)


@pytest.fixture
def bench():
    return Bench()


def test_an_expired_lease_is_reaped_and_its_holder_can_write_no_more(bench):
    run = bench.submit({"id": "a"})
    zombie = bench.claim()
    assert bench.claim() is None
    bench.let_pass("leases")
    successor = bench.claim()
    assert (successor.number, bench.heartbeat(zombie.lease, successor.lease).lost) == (2, [zombie.lease.token])
    for write in (lambda: AttemptStore(zombie.lease).report(News(doing="x")), lambda: bench.finish(zombie, "done")):
        with pytest.raises(LeaseLost):
            write()
    assert run.read().result["a"].state == "running"


def test_nothing_is_reaped_right_after_a_time_in_which_nobody_ticked(bench):
    bench.submit({"id": "a"})
    claim = bench.claim()
    bench.redis.zadd(key("leases"), {"r0 ws a": 0})
    bench.redis.hset(key("upkeep"), "ticked", 0)
    bench.heartbeat()
    assert bench.heartbeat(claim.lease).lost == []


def test_a_workstream_that_keeps_losing_its_worker_is_stopped(bench):
    run = bench.submit({"id": "a", "attempts": 1})
    while bench.claim():
        bench.let_pass("leases")
    result = run.read().result["a"]
    assert (result.state, result.attempts, len(result.incidents)) == ("failed", 4, 4) and "4 workers" in result.reason


def test_wakeups_are_sent_again_only_when_the_queue_is_empty(bench):
    bench.submit({"id": "a"}, {"id": "b"}, {"id": "c", "needs": "a"})
    bench.heartbeat()
    assert bench.wakeups() == 2
    bench.redis.delete(key("celery", "mock"))
    bench.heartbeat()
    assert bench.wakeups() == 2


def test_a_small_run_is_not_stuck_behind_a_large_one_unless_that_has_priority(bench):
    bench.submit({"id": "w", "each": range(20)})
    bench.claim()
    bench.submit({"id": "small"})
    assert bench.claim().spec.id == "small"
    bench.submit({"id": "late"})
    bench.submit({"id": "urgent", "each": [1, 2], "priority": 1})
    assert [bench.claim().spec.id for _ in range(3)] == ["urgent-1", "urgent-2", "late"]


def test_a_tell_that_is_sent_again_is_heard_once(bench):
    run = bench.submit({"id": "a"})
    for _ in range(2):
        bench.ledger.call("tell", run=run.id, id="a", text="hello", token="the same")
    assert bench.claim().note == "hello"


def test_only_red_attempts_are_charged(bench):
    run = bench.submit({"id": "a", "attempts": 2})
    for verdict in ("release", "release", "again", "release"):
        bench.finish(bench.claim(), verdict)
    assert run.state() == "running"
    bench.finish(bench.claim(), "again")
    assert run.state() == "failed"


def test_a_rate_limit_pauses_the_backend_and_moves_what_has_another(bench):
    bench.submit({"id": "a"}, {"id": "b", "backend": BACKENDS})
    bench.finish(bench.claim(), "pause")
    assert bench.claim() is None and bench.claim("mini").spec.id == "b"
    bench.let_pass("pauses")
    assert bench.claim().spec.id == "a"


@pytest.mark.parametrize(("is_about_model", "going"), [(True, ["a/small", "b/big"]), (False, ["b/big"])])
def test_a_pause_stops_no_other_account_and_no_other_model_unless_it_is_for_all(bench, is_about_model, going):
    run = bench.submit(*({"model": model} for model in ("a/big", "a/big", "a/small", "b/big")))
    bench.finish(bench.claim(), "pause", is_about_model=is_about_model)
    assert [claim.spec.model for claim in iter(bench.claim, None)] == going
    assert sum(it.attempts for it in run.read().result.workstreams) == 1 + len(going)


def test_a_retrys_note_is_not_for_the_needs_that_it_brings_along(bench):
    run = bench.submit({"id": "a"}, {"id": "b", "needs": ["a"]})
    bench.finish(bench.claim(), "land")
    run.cancel("a", "because")
    retry(run, "b", "A note.")
    assert run.read().result["a"].state == "landing"


def test_a_retry_tries_at_once(bench):
    run = bench.submit({"id": "a"})
    bench.finish(bench.claim(), "pause")
    assert (retry(run), bench.claim().spec.id) == (1, "a")


def test_a_long_pause_is_probed_by_one_attempt_and_ends_when_that_is_answered(bench):
    bench.submit({"id": "a"}, {"id": "b"})
    bench.finish(bench.claim(), "pause")
    for name, about in bench.redis.hgetall(key("pauses", "about")).items():
        bench.redis.hset(key("pauses", "about"), name, json.dumps(json.loads(about) | {"probe_at": 0}))
    probe = bench.claim()
    assert bench.claim() is None
    AttemptStore(probe.lease).report(News(tokens=5))
    assert bench.claim().spec.id == "b"


@pytest.mark.parametrize(("others_get_answers", "state"), [(False, "ready"), (True, "failed")])
def test_an_outage_is_never_charged_unless_only_one_request_meets_it(bench, others_get_answers, state):
    run = bench.submit({"id": "other"}, {"id": "a", "attempts": 1})
    other = bench.claim()
    for _ in range(3):
        bench.finish(bench.claim(), "pause", "outage")
        bench.let_pass("pauses")
        if others_get_answers:
            AttemptStore(other.lease).report(News(tokens=5))
    assert run.read().result["a"].state == state


def test_work_that_met_an_outage_lets_other_work_try_first(bench):
    bench.submit({"id": "a", "priority": 5}, {"id": "b"})
    bench.finish(bench.claim(), "pause", "outage")
    bench.let_pass("pauses")
    assert bench.claim().spec.id == "b"


def test_an_agent_that_cannot_resume_does_not_pay_its_way_to_one_limit_for_ever(bench):
    run = bench.submit({"id": "a", "attempts": 1})
    while claim := bench.claim():
        outcome = Outcome.of("pause", "rate_limited", "because", wait_s=1)
        AttemptStore(claim.lease).finish(outcome, News(), has_spent=True)
        bench.let_pass("pauses")
    assert [(it.state, it.attempts) for it in run.read().result.workstreams] == [("failed", 3)]


def test_a_refused_model_moves_its_workstream_on_or_fails_it_and_pauses_nothing(bench):
    run = bench.submit({"id": "a", "backend": BACKENDS}, {"id": "b"})
    bench.finish(bench.claim(), "unserved")
    assert bench.claim().spec.id == "b"
    bench.finish(bench.claim("mini"), "unserved")
    assert run.read().result["a"].state == "failed"


def test_a_landing_is_refused_if_the_head_or_the_work_has_gone(bench):
    run = bench.submit({"id": "a"}, {"id": "b"})
    bench.finish(bench.claim(), "land")
    bench.finish(bench.claim(), "land")
    batch = bench.look(run)
    assert bench.look(run) is None
    first, second = batch.queued
    run.cancel("b", "no")
    assert not land(batch, [first, second]) and not land(replace(batch, head="other"), [first])
    assert land(batch, [first]) and not land(replace(batch, head=steps_of([first])[0].commit), [first])


def test_lost_landers_shrink_the_batch_and_only_work_that_is_alone_is_blamed(bench):
    run = bench.submit({"id": "w", "each": range(20)})
    while claim := bench.claim():
        bench.finish(claim, "land")
    sizes = []
    for _ in range(9):
        sizes.append(len(bench.look(run).queued))
        bench.let_pass("leases")
    assert sizes == [20, 20, 12, 3, 1, 1, 1, 1, 19]
    assert [it.state for it in run.read().result.workstreams].count("failed") == 1


def test_a_trial_that_keeps_losing_its_worker_is_a_fault(bench):
    run = bench.submit({"id": "a"})
    bench.finish(bench.claim(), "land")
    batch = bench.look(run)
    add_trial(batch, batch.queued)
    Batch.take(batch.lease, handled=batch)
    losses = 0
    while TrialClaim.take(bench.holder):
        losses += 1
        bench.let_pass("leases")
    [trial] = bench.look(run).trials
    assert (losses, trial.state, trial.failure.code) == (4, "red", "kills_workers")


class Machine(RuleBasedStateMachine):
    """Workers and users doing anything, in any order."""

    @initialize(
        needs=st.lists(st.sets(st.integers(0, 4), max_size=2), min_size=2, max_size=5),
        gate_slots=st.sampled_from([1, 2, None]),
        finished=st.integers(0, 3),
        candidates=st.sampled_from([1, 2, 3]),
    )
    def submit(self, needs, gate_slots, finished, candidates):
        """Some work has `finished` already, or few walks would get as far as its trials."""
        self.bench, self.gate_slots = Bench(), gate_slots
        self.needs = {f"w{n}": [f"w{it}" for it in wanted if it < n] for n, wanted in enumerate(needs)}
        listed = [
            {"id": it, "needs": self.needs[it], "backend": BACKENDS[: 1 + n % 2]} for n, it in enumerate(self.needs)
        ]
        for workstream in listed[::2]:
            workstream["candidates"] = candidates
        self.run = self.bench.submit(*listed, gate_slots=gate_slots)
        self.landing_lease = Lease(self.bench.holder, self.run.id, "branch", "1")
        self.claims, self.trials, self.with_gate_slot = [], [], set()
        self.states, self.cursor = dict.fromkeys(self.needs, ""), "0"
        self.only_to_land, self.started = set(), set()
        for claim in filter(None, [self.bench.claim() for _ in range(finished)]):
            self.bench.finish(claim, "land")

    def live(self, claims):
        lost = self.bench.heartbeat(*(claim.lease for claim in claims)).lost if claims else []
        return [claim for claim in claims if claim.lease.token not in lost]

    def has_work_to_land(self):
        return "landing" in self.states.values()

    @rule(backend=st.sampled_from(BACKENDS))
    def claim(self, backend):
        self.claims += filter(None, [self.bench.claim(backend)])

    @precondition(lambda self: self.claims)
    @rule(pick=st.integers(0, 9))
    def ask_for_gate_slot(self, pick):
        for claim in self.live([self.claims[pick % len(self.claims)]]):
            if GateRuns(claim.lease).ask_for_slot():
                self.with_gate_slot.add(claim.lease.token)

    @precondition(lambda self: self.claims)
    @rule(
        pick=st.integers(0, 9),
        verdict=st.sampled_from(
            ["land", "land", "land", "done", "again", "release", "ask", "pause", "unserved", "fail"]
        ),
    )
    def finish(self, pick, verdict):
        claim = self.claims.pop(pick % len(self.claims))
        if self.live([claim]):
            self.bench.finish(claim, verdict)
        with pytest.raises(LeaseLost):
            self.bench.finish(claim, verdict)

    @precondition(has_work_to_land)
    @rule(sizes=st.lists(st.integers(0, 3), min_size=1, max_size=3), is_careful=st.booleans())
    def add_trials(self, sizes, is_careful):
        """The worker then leaves the queue, and relies on being called back."""
        if batch := Batch.take(self.landing_lease):
            for size in sizes:
                add_trial(batch, batch.queued[:size], is_careful=is_careful)
            assert Batch.take(self.landing_lease, handled=batch) is None
            self.claim_trial()

    @precondition(lambda self: self.bench.redis.exists(key("gating")))
    @rule()
    def claim_trial(self):
        self.trials += filter(None, [TrialClaim.take(self.bench.holder)])

    @precondition(lambda self: self.trials)
    @rule(pick=st.integers(0, 9), ending=st.sampled_from(["green", "red", "cannot_run", "release"]))
    def end_trial(self, pick, ending):
        trial = self.trials.pop(pick % len(self.trials))
        if self.live([trial]):
            if ending == "green":
                trial.pass_(1)
            elif ending == "release":
                trial.release()
            else:
                trial.fail(TrialFailure(ending, GATE.to_stored()))
        with pytest.raises(LeaseLost):
            trial.pass_(1)

    @precondition(has_work_to_land)
    @rule(action=st.sampled_from(["land", "land", "repair", "repair", "again", "drop", "drop", "stop"]))
    def act_on_the_queue(self, action):
        batch = Batch.take(self.landing_lease)
        if not (batch and batch.queued):
            return
        store, first = QueueStore(batch), batch.queued[0]
        if action == "land":
            assert land(batch, [first])
        elif action == "drop":
            store.drop_trials([trial.number for trial in batch.trials[:2]])
        elif action == "stop":
            store.stop(Reason("gate_cannot_run", "because"))
        else:
            store.send_back(first, Outcome.of(action, "unknown", "because"), contested=["file"])

    @rule(zset=st.sampled_from(["leases", "questions", "pauses"]))
    def let_time_pass(self, zset):
        self.bench.let_pass(zset)

    @rule(
        pick=st.integers(0, 5),
        action=st.sampled_from(["cancel", "cancel", "retry", "retry", "tell"]),
        note=st.sampled_from([None, None, "because"]),
    )
    def steer(self, pick, action, note):
        name = f"w{pick}" if f"w{pick}" in self.needs else None
        if action == "tell":
            self.bench.ledger.call("tell", run=self.run.id, id=name or "w0", text="hello", token=new_token())
        elif action == "cancel":
            self.run.cancel(name, "because")
        else:
            if note:
                self.only_to_land -= {name} if name else set(self.needs)
            retry(self.run, name, note)

    @rule(pick=st.integers(0, 9), steps=st.sets(st.sampled_from(STEPS), min_size=1, max_size=2))
    def change(self, pick, steps):
        """Of two changes that were planned on one outline, the second is refused."""
        outline = Outline.read(self.run)
        names = list(outline.workstreams)
        amendment, rival = Amendment(self.run, outline.revision), Amendment(self.run, outline.revision)
        for offset, step in enumerate(sorted(steps)):
            workstream = outline.workstreams[names[(pick + offset) % len(names)]]
            self.only_to_land.discard(workstream.id)
            self.plan(amendment, step, workstream)
        assert amendment.commit() == amendment.commit()
        with pytest.raises(Stale):
            rival.commit()

    def plan(self, amendment, step, workstream):
        name = workstream.id
        if step == "add":
            self.gain(amendment, [name])
            amendment.add_dependant(name, list(self.needs)[-1], workstream.dependants)
        elif step in ("merge", "regate", "revert") and (step != "revert" or workstream.has_landed):
            amendment.put(self.gain(amendment, [], chore=step, subjects=name), self.users_work())
        elif step == "put" and workstream.state != "running":
            amendment.put(name, self.users_work())
        elif step == "redo":
            amendment.redo(name, "because", is_new_task=True)
        elif step == "drop":
            amendment.drop(name, Reason("dropped", "because"))
        elif step == "gate":
            amendment.change_branch(1, {}, [], is_outdated=True)
            amendment.requeue(name)
        elif step == "choose" and workstream.state != "running" and not workstream.has_landed:
            for rival in self.run.read([name]).result[name].candidates[-1:]:
                if rival.state in ENDED and rival.kept_commit:
                    amendment.choose(name, rival.number, None, is_finished=rival.state == "done")
        elif step == "candidates" and not workstream.chore:
            routes = [{"backends": "mock", "choice": False, "agent": "{}"}] * (self.bench.commits % 4)
            amendment.change_row(name, {"candidates": json.dumps(routes) if routes else False})
        elif step == "backend":
            amendment.change_row(name, {"backends": "mini"})

    def gain(self, amendment, needs, **fields):
        name = f"w{len(self.needs)}"
        self.needs[name], self.states[name] = needs, ""
        spec = Spec(id=name, task="x", backend="mock")
        row = row_of(spec, Graph({name: needs}, {name: []}, {name: 1}), 1, len(self.needs))
        amendment.new_rows.append({"id": name, "fields": row["fields"] | fields | {"gates": '["true"]'}})
        return name

    def users_work(self):
        self.bench.commits += 1
        return Work(f"commit-{self.bench.commits}", "base", ["base"], "message", b"bundle")

    @precondition(lambda self: self.claims)
    @rule(pick=st.integers(0, 9))
    def blame(self, pick):
        for claim in self.live(self.claims):
            culprit = f"w{pick % len(self.needs)}"
            if (
                self.bench.ledger.field(self.run.key("ws", claim.lease.id), "chore") == "regate"
                and culprit < claim.spec.id
            ):
                self.only_to_land.discard(culprit)
                outcome = Outcome("blame", Reason("gate_changed", "because"), culprits={culprit: "Mend it."})
                AttemptStore(claim.lease).finish(outcome, News())

    @invariant()
    def each_move_is_legal_and_in_order(self):
        """Work that was stopped in the merge queue gets no agent again, unless a retry has a note for it."""
        for event in self.run.events(self.cursor):
            self.cursor = event.id
            if event.kind != "state":
                continue
            name, before = event.workstream, self.states.get(event.workstream, "")
            assert event.state in MOVES[before]
            if name not in self.needs:  # a candidate
                self.states[name] = event.state
                self.started.add(name.partition("@")[0])
                continue
            is_first_start = event.state == "running" and name not in self.started
            assert not is_first_start or all(self.states[it] in ("done", "dropped") for it in self.needs[name])
            if event.state == "running":
                self.started.add(name)
            assert event.state != "ready" or name not in self.only_to_land
            if event.state == "landing":
                self.only_to_land.discard(name)
            elif before == "landing" and event.reason_code in ("cancelled", "gate_cannot_run"):
                self.only_to_land.add(name)
            self.states[name] = event.state

    @invariant()
    def exactly_the_running_have_one_live_lease(self):
        result = self.run.read().result
        everything = [*result.workstreams, *(rival for it in result.workstreams for rival in it.candidates)]
        live = sorted(claim.lease.id for claim in self.live(self.claims))
        assert live == sorted(it.id for it in everything if self.state_of(it.id) == "running")
        open_ones = [it for it in everything if it.state not in ENDED]
        assert not open_ones or any(it.state != "waiting" for it in open_ones)
        assert (result.state == "running") == bool(open_ones)

    @invariant()
    def candidates_work_only_while_their_workstream_waits_and_keep_their_work(self):
        for workstream in self.run.read().result.workstreams:
            assert sum(rival.chosen for rival in workstream.candidates) <= 1
            for rival in workstream.candidates:
                is_at_work = rival.state not in ENDED and rival.reason_code != "stopping"
                assert not is_at_work or self.state_of(workstream.id) == "waiting"
                assert not rival.kept_commit or self.bench.redis.hexists(self.run.key("bundles"), rival.kept_commit)

    @invariant()
    def gate_slots_are_those_of_live_leases_and_never_too_many(self):
        gating = self.live(self.trials + [claim for claim in self.claims if claim.lease.token in self.with_gate_slot])
        holders = sorted(f"{claim.lease.kind} {claim.lease.id}".encode() for claim in gating)
        assert holders == sorted(self.bench.redis.hkeys(self.run.key("gate_slots")))
        assert self.gate_slots is None or len(holders) <= self.gate_slots

    @invariant()
    def trials_and_repairs_are_of_open_work(self):
        redis = self.bench.redis
        for trial in redis.zrange(self.run.key("branch", 1, "trials"), 0, -1):
            works = redis.hget(self.run.key("trial", trial.decode()), "works").decode().split()
            assert all(self.state_of(name) == "landing" for name in works)
        for name in redis.hkeys(self.run.key("branch", 1, "contested")):
            assert self.state_of(name.decode()) in ("ready", "running", "landing")

    def state_of(self, name):
        return self.bench.ledger.field(self.run.key("ws", name), "state")

    def teardown(self):
        """However it got here, willing workers bring the run to an end, and leave no index behind."""
        if not hasattr(self, "run"):
            return
        for _ in range(30):
            self.work_willingly()
            if self.run.state() != "running":
                break
        assert self.run.state() != "running"
        assert Batch.take(self.landing_lease) is None
        self.bench.heartbeat()
        redis = self.bench.redis
        assert not redis.keys(key("ready*"))
        assert not redis.exists(*map(key, ["leases", "branches:due", "gating", "questions", "failover", "tokens"]))
        for pattern in ("trial*", "gate_slots", "branch:1:trials", "branch:1:waiting", "branch:1:contested"):
            assert not redis.keys(self.run.key(pattern))
        named = Counter([redis.hget(self.run.key(), "job"), *redis.hvals(self.run.key("bundles"))])
        assert {name: int(uses) for name, uses in redis.hgetall(self.run.key("blobs")).items()} == named
        assert self.run.delete()
        assert not redis.keys(self.run.key() + "*")

    def work_willingly(self):
        for zset in ("leases", "questions", "pauses"):
            self.bench.let_pass(zset)
        while claim := self.bench.claim("mock") or self.bench.claim("mini"):
            self.bench.finish(claim, "land")
        while trial := TrialClaim.take(self.bench.holder):
            trial.pass_(1)
        if (batch := Batch.take(self.landing_lease)) and batch.queued:
            assert land(batch, batch.queued)


Machine.TestCase.settings = settings(
    max_examples=30, stateful_step_count=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
TestMachine = Machine.TestCase


def test_an_sdks_total_prices_its_own_calls_and_not_those_of_the_memory(bench):
    run = bench.submit({"id": "own"}, {"id": "memory"})
    for claim in (bench.claim(), bench.claim()):
        store = AttemptStore(claim.lease)
        log = AttemptLog(store, Masker([]))
        (log.hear if claim.spec.id == "own" else log.spend)(Usage(1, 1))
        log.hear(Usage(cost_usd=2))
        log.hear(Done("ok", usage=Usage(cost_usd=2)))
        store.finish(Outcome("done"), log.close())
    assert [it.cost_usd for it in run.read().result.workstreams] == [2, None]
