"""Rival candidates, with an agent program that does what each is told, and also judges."""

import json

import pytest

from harness import agent, executable, wait_for, wait_for_state
from inspan import InputError, Job, Memory
from inspan.submit.submission import Submission
from inspan_worker.attempt.judge import full_ranking
from waiting import wait_until

AGENT = """who=$INSPAN_WORKSTREAM$INSPAN_CANDIDATE
case "$2" in *"Rank their work"*) who=judge;; esac
echo $who >> {folder}/starts
printf '%s' "$2" > {folder}/prompt-$who
. {folder}/script-$who
[ $who = judge ] || echo "Done by $who." """
GATE = "! grep -r BROKEN *"


class Rivals:
    """The candidates of `a` are a1, a2 and so on."""

    def __init__(self, folder, fleet, repo):
        self.folder, self.fleet, self.repo = folder, fleet, repo
        self.defaults = {
            "backend": "cli",
            "agent_binary": str(executable(folder / "agent", AGENT.format(folder=folder))),
        }
        (folder / "starts").touch()

    def will(self, **scripts):
        for who, script in scripts.items():
            (self.folder / f"script-{who}").write_text(script)

    def judge_ranks(self, *ranking):
        self.will(judge=f"echo '{json.dumps({'ranking': ranking, 'reason': 'It is the plainest.'})}'")

    def submit(self, *others, candidates=3, verify=GATE, **fields):
        contested = {"id": "a", "task": "Solve it.", "candidates": candidates, "attempts": 1, **fields}
        job = {"repo": str(self.repo.path), "branch": "night", "verify": verify, "defaults": self.defaults}
        (self.folder / "job.json").write_text(json.dumps(job | {"workstreams": [contested, *others]}))
        return self.fleet.fleet.submit(Job.load(self.folder / "job.json"), resume=True)

    def starts(self):
        names = (self.folder / "starts").read_text().split()
        (self.folder / "starts").write_text("")
        return sorted(names)

    def prompt(self, who):
        return (self.folder / f"prompt-{who}").read_text()


@pytest.fixture
def rivals(tmp_path, fleet, repo):
    rivals = Rivals(tmp_path, fleet, repo)
    rivals.will(a1="seq 9 > a", a2="seq 2 > a", a3="seq 5 > a")
    return rivals


def winner(workstream):
    return [rival.number for rival in workstream.candidates if rival.chosen]


def test_the_judges_pick_lands_and_only_it_reaches_dependants_and_the_memory(rivals, repo, fleet, tmp_path):
    learn = 'echo "Candidate $INSPAN_CANDIDATE found the port." >> $INSPAN_FACTS'
    rivals.will(a1=f"echo BROKEN > a; {learn}", a2=f"seq 2 > a; {learn}", a3=f"seq 5 > a; {learn}", b="cp a b")
    rivals.judge_ranks(3, 2)
    run = rivals.submit({"id": "b", "task": "Copy it.", "needs": "a"}, memory=tmp_path.name)
    result = run.wait(60)
    a = result["a"]
    assert (result.state, [it.id for it in result.workstreams]) == ("done", ["a", "b"])
    assert (winner(a), a.why_chosen, a.verified, a.answer) == ([3], "It is the plainest.", True, "Done by a3.")
    assert [it.state for it in a.candidates] == ["failed", "done", "done"]
    assert rivals.starts() == ["a1", "a2", "a3", "b", "judge"]
    assert "BROKEN" not in rivals.prompt("judge") and "+5" in rivals.prompt("judge")
    assert (len(repo.subjects("main..night")), repo.show("night", "b").split()) == (2, list("12345"))
    assert "Done by a3." in rivals.prompt("b") and "Candidate 2" not in rivals.prompt("b")
    remembered = [fact.text for fact in Memory(tmp_path.name, fleet.url).search("port")]
    assert remembered == a.facts == ["Candidate 3 found the port."]

    assert b"+BROKEN" in run.diff("a@1")
    run.fetch("a@2", "second")
    assert repo.show("second", "a").split() == list("12")
    [score] = fleet.fleet.scorecard([run.id])
    assert (score.tried, score.green_at_once, score.landed, score.wins, score.contests) == (4, 3, 2, 1, 3)


def test_a_lone_green_one_needs_no_judge_and_its_tree_is_gated_once(rivals, tmp_path):
    rivals.will(a1="exit 1", a2="echo BROKEN > a")
    a = rivals.submit(verify=f"{GATE} && if [ -e a ]; then echo >> {tmp_path}/greens; fi").wait(60)["a"]
    assert (winner(a), a.verified, rivals.starts()) == ([3], True, ["a1", "a2", "a3"])
    assert (tmp_path / "greens").read_text() == "\n"


def test_one_that_weakens_the_checks_does_not_compete(rivals, repo):
    repo.commit({"check.sh": "test -s a\n"})
    rivals.will(
        a1="""case "$2" in *"does the task call"*) echo '{"approved": false, "comments": "No."}'; exit;; esac
        echo true > check.sh"""
    )
    a = rivals.submit(candidates=2, verify="sh check.sh").wait(60)["a"]
    assert (winner(a), a.candidates[0].reason_code) == ([2], "checks_not_approved")


@pytest.mark.parametrize("judge", ["exit 1", "echo They are all fine.", """echo '{"ranking": [7], "reason": ""}'"""])
def test_if_the_judge_fails_the_smallest_diff_wins(rivals, judge):
    rivals.will(judge=judge)
    a = rivals.submit().wait(60)["a"]
    assert (a.state, winner(a), a.incident_codes) == ("done", [2], ["judge_failed"])


def test_if_the_winner_cannot_land_the_next_is_tried(rivals, repo, tmp_path):
    rivals.will(a1=f"touch left; {wait_for(tmp_path / 'go')}", b="touch right")
    rivals.judge_ranks(1, 3, 2)
    run = rivals.submit({"id": "b", "task": "Go right."}, verify="[ ! -e left ] || [ ! -e right ]")
    wait_for_state(run, "b", "done")
    (tmp_path / "go").touch()
    a = run.wait(60)["a"]
    assert (a.state, winner(a), repo.files("night") - repo.files("main")) == ("done", [3], {"a", "right"})
    assert "candidate_failed" in a.incident_codes
    assert b"left" in run.diff("a@1")


def test_another_can_be_chosen_after_one_has_landed_and_then_be_corrected(rivals, repo):
    rivals.will(a1="seq 9 > a; touch only-first")
    rivals.judge_ranks(1)
    run = rivals.submit()
    first = run.wait(60)["a"].commit
    rivals.starts()
    run.choose("a", 3)
    a = run.wait(60)["a"]
    assert (winner(a), a.verified, a.answer, rivals.starts()) == ([3], True, "Done by a3.", [])
    assert (repo.git("rev-parse", "night^"), repo.files("night") - repo.files("main")) == (first, {"a"})
    rivals.will(a3="echo corrected >> a")
    run.retry("a", note="Correct it.")
    run.wait(60)
    assert (repo.show("night", "a").split(), rivals.starts()) == ([*"12345", "corrected"], ["a3"])
    run.choose("a", 1)
    run.wait(60)
    assert (repo.show("night", "a").split(), "only-first" in repo.files("night")) == (list("123456789"), True)
    for bad in (
        lambda: run.choose("a", 4),
        lambda: run.choose("a", 0),
        lambda: run.retry("a@1"),
        lambda: run.diff("a@x"),
    ):
        with pytest.raises(InputError, match="candidate"):
            bad()


def test_tell_reaches_all_and_cancel_and_retry_keep_what_is_done(rivals, tmp_path):
    rivals.will(a1=f"seq 9 > a; touch {tmp_path}/began; {wait_for(tmp_path / 'go')}")
    rivals.judge_ranks(1)
    run = rivals.submit(candidates=2)

    def settled():
        a = run.status()["a"]
        return (tmp_path / "began").exists() and [it.state for it in a.candidates] == ["running", "done"] and a

    assert wait_until(settled).state == "running"
    (tmp_path / "began").unlink()
    run.tell("a", "Use port 7400.")
    wait_until(settled)
    assert all("Use port 7400." in rivals.prompt(who) for who in ("a1", "a2"))
    a = run.cancel("a")["a"]
    assert (a.state, [it.state for it in a.candidates]) == ("cancelled", ["cancelled", "done"])
    assert all(it.kept_commit for it in (a, *a.candidates))
    rivals.starts()
    (tmp_path / "go").touch()
    run.retry()
    assert (winner(run.wait(60)["a"]), rivals.starts()) == ([1], ["a1", "judge"])
    assert "Use port 7400." in rivals.prompt("judge")


def test_a_question_is_the_workstreams(fleet, repo):
    script = [{"tool": "ask_user", "arguments": {"question": "Which port?"}}, {"shell": "touch a"}, {"say": "Set."}]
    run = fleet.submit(repo, agent(id="a", candidates=2, agent={"script": script}))
    wait_until(lambda: [it.state for it in run.status()["a"].candidates] == ["asking"] * 2)
    assert (run.status()["a"].state, run.status()["a"].reason) == ("asking", "Which port?")
    run.tell("a", "7400")
    assert run.wait(60)["a"].why_chosen == "all that passed are the same"


def test_where_none_passes_it_fails_and_a_mended_gate_pays_no_agent(rivals):
    rivals.judge_ranks(2)
    result = rivals.submit(candidates=2, verify="false").wait(60)
    assert (result.state, result["a"].reason_code, rivals.starts()) == ("failed", "gate_red", ["a1", "a2"])
    assert (winner(rivals.submit(candidates=2).wait(60)["a"]), rivals.starts()) == ([2], ["judge"])


def test_a_red_base_pays_each_once(rivals):
    rivals.will(b="touch b")
    rivals.judge_ranks(2)
    result = rivals.submit({"id": "b", "task": "More."}, candidates=2, attempts=3, verify="false").wait(60)
    assert (result["a"].reason_code, rivals.starts()) == ("gate_red_on_base", ["a1", "a2", "b", "judge"])


def test_gates_that_collide_send_none_back(rivals, tmp_path):
    rivals.judge_ranks(1)
    a = rivals.submit(verify=f"flock -n {tmp_path}/port sleep 0.5").wait(60)["a"]
    assert [it.state for it in a.candidates] == ["done"] * 3


def test_the_budget_covers_all_of_them_and_the_judge(fleet, repo):
    steps = [{"shell": "seq $INSPAN_CANDIDATE > a"}, {"say": "Done.", "cost_usd": 0.5}]
    result = fleet.run(repo, agent(id="a", candidates=2, budget=1, agent={"script": steps}))
    a = result["a"]
    assert (a.state, a.cost_usd, result.cost_usd, [it.cost_usd for it in a.candidates]) == ("done", 1, 1, [0.5, 0.5])
    assert (winner(a), "budget" in a.incidents[0]) == ([1], True)


def test_answers_compete_too(rivals):
    rivals.will(a1="true", a2="true")
    rivals.judge_ranks(2)
    a = rivals.submit(candidates=2, repo="none", expect="answer").wait(60)["a"]
    assert (a.state, a.answer) == ("done", "Done by a2.")


def test_the_commands(user, repo):
    job = user.job(agent("seq $INSPAN_CANDIDATE > a", id="a"), branch="night", verify="test -s a")
    done = user.inspan("run", job, "--candidates", "2")
    assert "a: candidate 1 of 2, on mock: the judge failed" in done.stdout
    run = user.json("runs")["runs"][0]
    assert run["counts"] == {"done": 1}
    assert "50% (1/2)" in user.inspan("runs").stdout and "Scorecard:" in user.inspan("report").stdout
    assert "a@2: " in user.inspan("logs", run["run"], "a").stdout and "  a@2" in user.inspan("status").stdout
    user.inspan("choose", run["run"], "a", "2")
    assert repo.show("night", "a").split() == ["1", "2"]
    assert "It starts 3 agents, 3x as many" in user.inspan("check", user.job(agent(candidates=3))).stdout


def test_structured_answers_are_what_the_judge_compares(rivals):
    rivals.will(a1="""echo '{"port": 1}'; exit""", a2="""echo '{"port": 2}'; exit""")
    rivals.judge_ranks(2)
    a = rivals.submit(candidates=2, repo="none", expect="answer", output_schema={"type": "object"}).wait(60)["a"]
    assert a.output == {"port": 2} and '"port": 1' in rivals.prompt("judge")


def agents_of(**fields):
    [spec] = Submission(Job(repo="none", workstreams=[{"task": "x", **fields}]), {}).specs
    return [(it.backend[0], it.model) for it in (spec, *spec.rivals)]


def test_a_candidate_has_what_it_leaves_out_from_its_workstream():
    listed = [{}, {"model": "n"}, "mini"]
    assert agents_of(backend="mock", model="m", candidates=listed) == [("mock", "m")] * 2 + [
        ("mock", "n"),
        ("mini", ""),
    ]
    assert agents_of(candidates=[{"backend": "mini", "model": "m"}, "mock"])[0] == ("mini", "m")
    assert agents_of(backend="mock", candidates=["mini"]) == [("mini", "")]
    assert agents_of(backend="mock", candidates="2") == [("mock", "")] * 3


@pytest.mark.parametrize(
    "candidates", [0, -1, 11, True, 2.5, "many", {"backend": "mock"}, ["nobody", "mock"], [{"modle": "m"}]]
)
def test_bad_candidates_are_refused(candidates):
    with pytest.raises((InputError, ValueError)):
        agents_of(candidates=candidates)


def test_a_ranking_has_each_contender_once():
    assert full_ranking([3, 9, 3], [2, 1, 3]) == [3, 2, 1]


def score_of(fleet, run):
    [score] = fleet.fleet.scorecard([run.id])
    return score.tried, score.green_at_once, score.landed


def wait_for_candidates(run, *states):
    wait_until(lambda: tuple(it.state for it in run.status()["a"].candidates) == states)
    return run.status()["a"]


def test_a_dropped_winner_can_be_chosen_again_and_a_failed_correction_takes_no_work_from_it(rivals, repo, fleet):
    rivals.judge_ranks(1)
    run = rivals.submit(candidates=2)
    run.wait(60)
    run.drop("a")
    run.wait(60)
    assert fleet.fleet.scorecard([run.id]) == []
    run.choose("a", 1)
    assert run.wait(60)["a"].verified and repo.show("night", "a").split() == list("123456789")
    head = repo.git("rev-parse", "night")
    rivals.will(a1="echo BROKEN > other")
    run.retry("a", note="Add another.")
    assert run.wait(60).state == "failed"
    run.choose("a", 1)
    assert (run.wait(60).state, repo.git("rev-parse", "night")) == ("done", head)
    assert b"+9" in run.diff("a@1") and repo.show(f"inspan/{run.id}-a", "other") == "BROKEN"


def test_a_winner_that_is_sent_back_knows_the_users_note_and_was_not_green_at_once(rivals, fleet, tmp_path):
    mend = f"mkdir {tmp_path}/tried && exit 1; mv left a"
    left = f"if [ -e right ]; then {mend}; else touch left; {wait_for(tmp_path / 'go')}; fi"
    rivals.will(a1=left, a2="exit 1", b=f"{wait_for(tmp_path / 'told')}; touch right")
    other = {"id": "b", "task": "Go right."}
    run = rivals.submit(other, candidates=2, attempts=2, verify="[ ! -e left ] || [ ! -e right ]")
    wait_for_candidates(run, "running", "failed")
    run.tell("a", "Use port 7400.")
    assert run.status()["a"].candidates[1].state == "failed"
    wait_until(lambda: (tmp_path / "prompt-a1").exists() and "7400" in rivals.prompt("a1"))
    (tmp_path / "told").touch()
    wait_for_state(run, "b", "done")
    (tmp_path / "go").touch()
    assert run.wait(60).state == "done"
    assert "Use port 7400." in rivals.prompt("a1")
    assert score_of(fleet, run) == (3, 1, 2)


def test_a_candidate_with_no_worker_says_so_and_can_be_taken_out_of_the_job(rivals):
    rivals.defaults = {"backend": "mock", "expect": "any"}
    run = rivals.submit(candidates=[{"model": "one"}, "mini"])
    assert "a mini worker" in wait_for_candidates(run, "done", "ready").candidates[1].reason
    a = rivals.submit(candidates=1, model="two").wait(60)["a"]
    assert (a.state, [it.state for it in a.candidates], a.attempts) == ("done", ["done", "cancelled"], 1)
    assert [score.model for score in rivals.fleet.fleet.scorecard([run.id])] == ["one"]


def test_a_recipe_that_was_done_starts_over_to_hear_a_note(rivals, tmp_path):
    (tmp_path / "steps.yaml").write_text("name: steps\nsteps:\n  - {id: only, prompt: Work.}\n")
    rivals.will(a1=wait_for(tmp_path / "go"))
    run = rivals.submit(candidates=2, recipe="steps.yaml")
    wait_for_candidates(run, "running", "done")
    run.tell("a", "Use port 7400.")
    (tmp_path / "go").touch()
    run.wait(60)
    assert "Use port 7400." in rivals.prompt("a2")


def test_an_edit_in_a_contest_reaches_those_that_have_ended_and_those_that_come_late(rivals, tmp_path):
    rivals.will(a1=f"seq 9 > a; {wait_for(tmp_path / 'go')}", a2="touch second")
    rivals.judge_ranks(2)
    run = rivals.submit(candidates=2, verify="[ ! -e second ]")
    run.tell("a", "Use port 7400.")
    wait_for_candidates(run, "running", "failed")
    rivals.starts()
    rivals.submit(candidates=3)
    wait_for_candidates(run, "running", "done", "done")
    assert "a2" not in rivals.starts() and "Use port 7400." in rivals.prompt("a3")
    (tmp_path / "go").touch()
    assert winner(run.wait(60)["a"]) == [2]
    assert "gain no candidate: a." in " ".join(rivals.submit(candidates=4).notices)


def test_an_answer_that_passed_an_old_gate_does_not_win_unchecked(rivals, tmp_path):
    rivals.will(a1=wait_for(tmp_path / "go"), a2="true")
    job = {"id": "a", "task": "Say.", "expect": "answer", "candidates": 2, "attempts": 1}

    def submit(gate):
        fields = {"repo": str(rivals.repo.path), "defaults": rivals.defaults, "workstreams": [job | {"verify": gate}]}
        (tmp_path / "job.json").write_text(json.dumps(fields))
        return rivals.fleet.fleet.submit(Job.load(tmp_path / "job.json"), resume=True)

    run = submit("true")
    wait_for_candidates(run, "running", "done")
    submit("false")
    (tmp_path / "go").touch()
    a = run.wait(60)["a"]
    assert (a.state, a.reason_code, rivals.starts()) == ("failed", "gate_red", ["a1", "a2"])


def test_with_no_winner_prune_keeps_the_work_of_each_and_the_users_own_counts_for_none(rivals, repo, fleet):
    run = rivals.submit(candidates=2, verify="[ ! -e a ]")
    run.wait(60)
    run.fetch("a")
    assert [name for name, work in run.record.read().work.items() if not work.is_fetched] == ["a@2"]

    rivals.will(plain="touch a")
    plain = fleet.submit(repo, {"id": "plain", "task": "More.", "attempts": 1, **rivals.defaults}, verify="[ ! -e a ]")
    plain.wait(60)
    repo.git("switch", "-qc", "mine")
    repo.commit({"mine": "Mine.\n"})
    plain.land("plain", "mine")
    assert (plain.wait(60).state, score_of(fleet, plain)) == ("done", (1, 0, 0))
