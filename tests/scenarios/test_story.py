"""One run from its first start to its merged pull request, as a user types it."""

import json

from github_reviews import Reviews
from puppet import Puppet
from waiting import wait_until

BRANCH = "feature"


def test_a_run_is_changed_again_and_again_until_its_pull_request_is_merged(github, user, repo, tmp_path):
    reviews, agents, delivered = Reviews(github), Puppet(tmp_path / "agents"), []
    origin = github.origin

    def job(**tasks):
        workstreams = [{"id": name, "task": task} for name, task in tasks.items()]
        return user.job(*workstreams, defaults=agents.defaults, branch=BRANCH, verify="! grep -r BROKEN *", pr=True)

    def require(starts, **files):
        """Who was paid, what the one pull request now has, and that it only ever moved forward."""
        assert agents.new_starts() == starts
        head = origin.git("rev-parse", BRANCH)
        assert repo.git("rev-parse", BRANCH) == head
        assert head not in delivered
        assert set(delivered) <= set(origin.git("rev-list", head).split())
        delivered.append(head)
        assert {name: origin.show(head, name) for name in origin.files(head) if "." not in name} == files
        assert [pull.state for pull in github.pulls] == ["OPEN"]

    for name in "abcd":
        agents.will(name, f"echo {name}1 > {name}", say=f"Wrote {name}.")
    run = user.json("run", job(a="Write a.", b="Write b.", c="Write c."))["run"]
    require(["a", "b", "c"], a="a1", b="b1", c="c1")
    [pull] = github.pulls

    agents.will("b", "echo b2 > b")
    assert user.json("run", job(a="Write a.", b="Write b, but better.", c="Write c."))["run"] == run
    require(["b"], a="a1", b="b2", c="c1")

    user.inspan("add", run, "Write d.", "--id", "d", "--needs", "a")
    require(["d"], a="a1", b="b2", c="c1", d="d1")
    assert "Wrote d." in pull.body

    agents.will("a", "echo a2 > a")
    user.inspan("retry", run, "a", "--note", "Make it a2.")
    require(["a"], a="a2", b="b2", c="c1", d="d1")

    user.inspan("drop", run, "c")
    require([], a="a2", b="b2", d="d1")

    repo.commit({"m": "m1\n"}, "Move the base")
    repo.git("push", "-q", "origin", "main")
    assert user.json("wait")["branches"][0]["base_moved"]
    assert "not verified with" in pull.body
    user.inspan("sync")
    require([], a="a2", b="b2", d="d1", m="m1")
    assert "not verified with" not in pull.body

    reviews.check("lint", log="d:1: error: d1 is too small")
    agents.will("d", "echo d2 > d")
    user.inspan("revise")
    require(["d"], a="a2", b="b2", d="d2", m="m1")
    assert "d1 is too small" in agents.prompt("d")

    watch = user.start("revise", "--watch", "--json")
    agents.will("b", "echo b3 > b", say="[2] It is b3 now.")
    thread = reviews.thread("b", 1, "Why not b3?")
    [answer] = wait_until(lambda: reviews.answers(thread), 60)
    require(["b"], a="a2", b="b3", d="d2", m="m1")
    assert delivered[-1] in answer
    assert "It is b3 now." in answer

    github.merge(pull)
    stdout, stderr = watch.communicate(timeout=60)
    assert (watch.returncode, json.loads(stdout)["revision"]["ending"]) == (0, "merged"), stderr
    assert (agents.new_starts(), reviews.answers(thread)) == ([], [answer])
    assert set(delivered) <= set(origin.git("rev-list", "main").split())
    assert (origin.git("rev-parse", BRANCH), len(github.pulls)) == (delivered[-1], 1)
