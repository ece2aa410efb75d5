"""`inspan plan --issues`, with the real gh against a mock of GitHub."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from github_server import Response
from inspan import Job
from inspan.submit.submission import Submission
from inspan.views.issue_job import issue_job_file, issue_workstreams
from inspan.views.text import plain
from inspan_core.github.issues import FoundIssue

PIECES = [*"\n\r\t #:-|'\"\0\x1b\x85\xa0\u2028\ufeff\uffff\ud800\U000e0041", "---", "null", "{each}", "verify: x"]


def issue(number, title="Mend it", body="", author="writer", repository="org/app"):
    node = {"number": number, "title": title, "body": body, "author": author and {"login": author}}
    return node | {"repository": {"id": f"R_{repository}"}}


@pytest.fixture
def issues(github):
    found = []
    github.operation('SearchType"')(lambda _: {"__type": {"enumValues": [{"name": "ISSUE_ADVANCED"}]}})

    @github.operation(r"\bsearch\(")
    def search(request):
        return {"search": request.connection(found[:1000]) | {"issueCount": len(found)}}

    @github.route("GET", "repos/org/app/collaborators/(.+)/permission")
    def permission(_, login):
        return {"permission": "write" if login == "writer" else "read"}

    return found


def test_each_issue_is_a_workstream_of_a_job_that_loads(user, github, issues, tmp_path, monkeypatch):
    issues += [issue(1, "Use {each}: $(now)", "One\r\n\x00  two\r\n", "stranger"), issue(2, author=None), {}]
    issues += [issue(number) for number in range(3, 151)]
    said = user.inspan("plan", "--issues", "label:a OR label:b", "--backend=mock", "--budget=5")
    (tmp_path / "job.yaml").write_text(said.stdout)
    monkeypatch.chdir(user.repo)
    specs = Submission(Job.load(tmp_path / "job.yaml")).specs
    assert [spec.id for spec in specs] == [f"issue-{number}" for number in range(1, 151)]
    assert specs[0].task.startswith("Use {each}: $(now)\n\nOne\n") and specs[0].backend == ("mock",)
    assert "  # Written by stranger, who has no write access. Read it first.\n  - issue: 1\n" in said.stdout
    assert said.stdout.count("# Written by") == 2 and "#1, #2\n" in said.stderr
    searches = {it.variables["search"] for it in github.requests if "search" in it.variables}
    assert searches == {"repo:org/app is:issue is:open sort:created-asc ( label:a OR label:b )"}
    assert not (tmp_path / "inspan/redis").exists()


def test_a_user_who_may_not_ask_for_rights_is_told_so_and_asks_once(user, github, issues):
    issues += [issue(1, author="one"), issue(2, author="two")]
    github.route("GET", ".*/permission")(lambda _: Response({"message": "Must have push access"}, 403))
    assert user.inspan("plan", "--issues", "is:closed").stdout.count("GitHub does not tell you") == 2
    assert sum(request.method == "GET" for request in github.requests) == 1
    assert not any("is:open" in request.variables.get("search", "") for request in github.requests)


def test_no_match_too_many_and_another_repository_print_no_job(user, issues):
    assert "No issue matches" in user.inspan("plan", "--issues", "label:bug", status=1).stderr
    issues.append(issue(1, repository="org/other"))
    assert "beyond org/app" in user.inspan("plan", "--issues", "repo:org/other", status=2).stderr
    issues *= 1001
    assert "1,001 issues match" in user.inspan("plan", "--issues", "", status=2).stderr
    assert "either a goal or --issues" in user.inspan("plan", "A goal", "--issues", "x", status=2).stderr


@given(*[st.lists(st.sampled_from(PIECES) | st.characters(), max_size=10).map("".join)] * 2)
def test_any_text_comes_back_from_the_file_as_a_task_and_nothing_else(tmp_path_factory, title, body):
    workstreams = issue_workstreams([FoundIssue(7, title, body, None)])
    path = tmp_path_factory.getbasetemp() / "issues.yaml"
    path.write_text(plain(issue_job_file("org/app", {"workstreams": workstreams}, {7: "Careful."})))
    job = Job.load(path)
    assert job.model_dump(exclude_unset=True, mode="json") == {"workstreams": workstreams}
