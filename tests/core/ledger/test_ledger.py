"""The ledger's state machine on its own, on fakeredis."""

import fakeredis
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from inspan import Job
from inspan.submit.submission import Submission
from inspan_core.ledger import workers
from inspan_core.ledger.attempt_store import AttemptStore, Checkpoint
from inspan_core.ledger.batch import Batch
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.lease import Lease, Leaseholder, LeaseLost
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.news import News
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.branch import Branch
from inspan_core.run.outcome import Outcome
from inspan_core.run.results import ENDED
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.source import Source
from inspan_core.run.work import Work
from inspan_core.run.worker_info import WorkerInfo
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.backends.protocol import Done, Usage
from inspan_worker.process.masker import Masker

BACKENDS = ["mock", "mini"]
MOVES = {
    "": {"waiting", "ready"},
    "waiting": {"ready", "skipped", "cancelled"},
    "ready": {"ready", "running", "failed", "cancelled"},
    "running": {"ready", "asking", "landing", "done", "failed", "cancelled"},
    "asking": {"ready", "cancelled"},
    "landing": {"landing", "done", "ready", "waiting", "failed", "cancelled"},
    "done": set(),
    "failed": {"waiting"},
    "skipped": {"waiting"},
    "cancelled": {"waiting"},
}


class Bench:
    """One worker, and runs whose single branch needs no repository."""

    def __init__(self):
        self.ledger = Ledger(fakeredis.FakeRedis(server=fakeredis.FakeServer()))
        self.redis = self.ledger.redis
        self.holder = Leaseholder(self.ledger, "worker", 3600)
        self.info = WorkerInfo("worker", "host", 1, 0, 8, dict.fromkeys(BACKENDS, "nobody"))
        self.commits = 0

    def submit(self, *workstreams, **fields):
        job = Job(repo="none", workstreams=[{"task": "x", "backend": "mock", **it} for it in workstreams])
        rows = Submission(job, {}).rows()
        for row in rows:
            row["fields"]["branch"] = 1
        record = StoredRun(self.ledger, f"r{self.redis.zcard(key('runs', 'all'))}")
        fields = {"settings": RunSettings().to_json(), "backends": " ".join(BACKENDS), "fails_over": 1, **fields}
        self.heartbeat()
        record.create(
            "fingerprint", job.to_stored(), fields, [Branch(Source("repo", "/repo", False), "branch", "base")], rows, {}
        )
        return record

    def claim(self, backend="mock"):
        return Claim.take(self.holder, backend)

    def finish(self, claim, verdict, **news):
        self.commits += 1
        work = Work(f"commit-{self.commits}", "base", ["base"], "message", b"bundle")
        AttemptStore(claim.lease).finish(
            Outcome.of(verdict, "unknown", "because", wait_s=3600), News(**news), Checkpoint(work)
        )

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
    bench.let_pass("paused")
    assert bench.claim().spec.id == "a"


def test_a_landing_is_refused_if_the_head_or_the_work_has_gone(bench):
    run = bench.submit({"id": "a"}, {"id": "b"})
    bench.finish(bench.claim(), "land")
    bench.finish(bench.claim(), "land")
    batch = Batch.take(Lease(bench.holder, run.id, "branch", "1"))
    assert Batch.take(Lease(bench.holder, run.id, "branch", "1")) is None
    first, second = [(entry, entry.commit) for entry in batch.queued]
    run.cancel("b", "no")
    assert not batch.land("base", [first, second], [], None) and not batch.land("other", [first], [], None)
    assert batch.land("base", [first], [], None) and not batch.land(first[1], [first], [], None)


def test_lost_landers_shrink_the_batch_and_only_work_that_is_alone_is_blamed(bench):
    run = bench.submit({"id": "w", "each": range(20)})
    while claim := bench.claim():
        bench.finish(claim, "land")
    sizes = []
    for _ in range(9):
        sizes.append(len(Batch.take(Lease(bench.holder, run.id, "branch", "1")).queued))
        bench.let_pass("leases")
    assert sizes == [20, 20, 12, 3, 1, 1, 1, 1, 19]
    assert [it.state for it in run.read().result.workstreams].count("failed") == 1


def test_work_that_was_red_on_an_older_head_is_not_held(bench):
    run = bench.submit({"id": "fix"}, {"id": "feature"})
    fix, feature = bench.claim(), bench.claim()
    bench.finish(fix, "land")
    batch = Batch.take(Lease(bench.holder, run.id, "branch", "1"))
    assert batch.land("base", [(batch.queued[0], batch.queued[0].commit)], [], None)
    bench.finish(feature, "hold")
    assert Batch.take(batch.lease).step == "waiting"


class Machine(RuleBasedStateMachine):
    """Workers and users doing anything, in any order."""

    @initialize(needs=st.lists(st.sets(st.integers(0, 4), max_size=2), min_size=2, max_size=5))
    def submit(self, needs):
        self.bench = Bench()
        self.needs = {f"w{n}": [f"w{it}" for it in wanted if it < n] for n, wanted in enumerate(needs)}
        listed = (
            {"id": it, "needs": self.needs[it], "backend": BACKENDS[: 1 + n % 2]} for n, it in enumerate(self.needs)
        )
        self.run = self.bench.submit(*listed)
        self.claims, self.landing_lease = [], Lease(self.bench.holder, self.run.id, "branch", "1")
        self.states, self.cursor = dict.fromkeys(self.needs, ""), "0"

    @rule(backend=st.sampled_from(BACKENDS))
    def claim(self, backend):
        self.claims += filter(None, [self.bench.claim(backend)])

    @precondition(lambda self: self.claims)
    @rule(
        pick=st.integers(0, 9),
        verdict=st.sampled_from(["land", "land", "hold", "done", "again", "release", "ask", "pause", "fail"]),
    )
    def finish(self, pick, verdict):
        claim = self.claims.pop(pick % len(self.claims))
        is_live = claim.lease.token not in self.bench.heartbeat(claim.lease).lost
        if is_live:
            self.bench.finish(claim, verdict)
        with pytest.raises(LeaseLost):
            self.bench.finish(claim, verdict)

    @rule(verdict=st.sampled_from([None, "repair", "repair", "again", "hold"]))
    def land(self, verdict):
        if not (batch := Batch.take(self.landing_lease)):
            return
        if verdict:
            batch.send_back(batch.queued[0], Outcome.of(verdict, "unknown", "because"))
        else:
            assert batch.land(batch.head, [(entry, entry.commit) for entry in batch.queued], [], None)

    @rule(zset=st.sampled_from(["leases", "questions", "paused"]))
    def let_time_pass(self, zset):
        self.bench.let_pass(zset)

    @rule(pick=st.integers(0, 5), action=st.sampled_from(["cancel", "retry", "retry", "tell"]))
    def steer(self, pick, action):
        name = f"w{pick}" if f"w{pick}" in self.needs else None
        if action == "tell":
            self.bench.ledger.call("tell", run=self.run.id, id=name or "w0", text="hello")
        else:
            getattr(self.run, action)(name, "because")

    @invariant()
    def each_move_is_legal_and_in_order(self):
        for event in self.run.events(self.cursor):
            self.cursor = event.id
            if event.kind == "state":
                assert event.state in MOVES[self.states[event.workstream]]
                assert event.state != "running" or all(self.states[it] == "done" for it in self.needs[event.workstream])
                self.states[event.workstream] = event.state

    @invariant()
    def exactly_the_running_have_one_live_lease(self):
        result = self.run.read().result
        lost = self.bench.heartbeat(*(claim.lease for claim in self.claims)).lost
        live = sorted(claim.spec.id for claim in self.claims if claim.lease.token not in lost)
        assert live == sorted(it.id for it in result.workstreams if it.state == "running")
        assert (result.state == "running") == any(it.state not in ENDED for it in result.workstreams)

    def teardown(self):
        """However it got here, willing workers bring the run to an end, and leave no index behind."""
        if not hasattr(self, "run"):
            return
        for _ in range(30):
            for zset in ("leases", "questions", "paused"):
                self.bench.let_pass(zset)
            while claim := self.bench.claim("mock") or self.bench.claim("mini"):
                self.bench.finish(claim, "land")
            self.land(None)
            if self.run.state() != "running":
                break
        assert self.run.state() != "running"
        self.land(None)
        self.bench.heartbeat()
        assert not self.bench.redis.keys(key("ready*"))
        assert not self.bench.redis.exists(*map(key, ["leases", "branches", "questions", "failover", "tokens"]))


Machine.TestCase.settings = settings(
    max_examples=40, stateful_step_count=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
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
