"""What `inspan report` says of a night on which much happened."""

import pytest

from harness import Cluster, Repo, User, agent, wait_for, wait_for_state
from waiting import wait_until

HOSTILE = "<script>document.title='owned'</script><img src=x>"
GATE = "echo Checking.; ! grep -H broken *.txt"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    repo = Repo(folder / "project", {"notes.txt": "notes\n", "tests/test_a.py": "assert 1 == 1\n"})
    user, cluster = User(folder, repo), Cluster(folder / "cluster")
    user.env["INSPAN_URL"] = cluster.url
    try:
        doomed = cluster.start_worker("mock", slots=1, INSPAN_LEASE="3")
        learn = 'echo "The schema has a version column." >> $INSPAN_FACTS'
        approval = {"say": {"approved": True, "comments": ""}}  # its reviewer plays the same script
        priced = {"script": [{"shell": "echo > tests/test_a.py", "cost_usd": 0.625}, approval]}
        run = cluster.submit(
            repo,
            agent(wait_for(folder / "go"), "echo v2 > schema.txt", learn, id="schema"),
            agent("[ -e b.txt ] && echo mended > b.txt || echo broken > b.txt", id="client", needs=["schema"]),
            agent(id="weaken", agent=priced),
            agent(f'echo "broken {HOSTILE}" > c.txt', id="hostile", say=f"\x1b[2J{HOSTILE}", task=HOSTILE, attempts=1),
            agent(id="after", needs=["hostile"]),
            verify=GATE,
            branch="night",
        )
        wait_until(lambda: run.status()["schema"].doing)
        doomed.kill()
        cluster.start_worker("mock")
        wait_for_state(run, "weaken", "done")
        wait_for_state(run, "hostile", "failed")
        wait_until(lambda: run.status()["schema"].attempts == 2)
        (folder / "go").touch()  # so the chain from schema ends last
        run.wait()
        yield user, run, [worker.name for worker in cluster.workers]
    finally:
        cluster.close()


@pytest.mark.xdist_group("report")
def test_the_report_says_what_landed_what_failed_and_what_to_review_first(night):
    user, run, workers = night
    text = user.inspan("report").stdout
    assert "Landed on night (3 workstreams, verified)" in text and "\x1b" not in text
    assert "hostile  failed   gate red" in text and "it needs hostile, which failed" in text
    assert f"schema: its worker {workers[0]} was lost" in text and "schema: The schema has a version column." in text
    first = "weaken  1 file, +1 -1  it changed checks, with a second agent's approval (tests/test_a.py)"
    assert f"Review first:\n  {first}\n" in text
    assert "$1.25" in text.partition("Cost:")[2] and text.count("Next:") == 1

    report = user.json("report", run.id)
    assert [it["workstream"] for it in report["review"]] == ["weaken", "client", "schema"]
    assert [it["reasons"] for it in report["review"][1:]] == [["its gate was red once"], []]
    assert report["critical_path"] == ["schema", "client"]
    outcomes = [
        (it["workstream"], it["outcome"]) for it in report["attempts"] if it["workstream"] in report["critical_path"]
    ]
    assert outcomes == [("schema", "lost"), ("schema", "succeeded"), ("client", "failed"), ("client", "succeeded")]
    assert "no directory no/such" in user.inspan("report", "--html", "no/such/folder.html", status=2).stderr


@pytest.mark.xdist_group("report")
def test_the_page_stands_alone_and_shows_agents_text_as_text(night, browser, tmp_path):
    user, run, workers = night
    user.inspan("report", "--html", tmp_path / "report.html")
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert len(requests) == 1 and page.title() == f"Run {run.id}: failed" and not page.locator("script, img").count()
    assert page.locator("#timeline .label").all_inner_texts() == [*workers, "Critical path"]
    assert page.locator("#critical-path .bar").all_inner_texts() == ["schema", "client"]
    lost, again = (page.locator(f"#timeline .{it}", has_text="schema").bounding_box() for it in ("lost", "succeeded"))
    assert lost["x"] + lost["width"] <= again["x"] + 1 and lost["y"] < again["y"]

    assert not page.locator("#ws-client").is_visible()
    page.click("#critical-path >> text=client")
    assert page.locator("#ws-client .added").all_inner_texts()[-1].strip() == "+mended"
    assert "b.txt:broken" in page.inner_text("#ws-client") and f"Green gate {GATE}" in page.inner_text("#ws-client")
    page.click("#not-done >> text=hostile")
    answer, gate, diff = page.locator("#ws-hostile pre").all_inner_texts()
    assert answer == HOSTILE and f"c.txt:broken {HOSTILE}" in gate and f"+broken {HOSTILE}" in diff
