"""The real gh, against a mock of GitHub."""

import time

import pytest

from github_server import HOST, Response
from inspan_core.errors import UnfitError
from inspan_core.git.git import Git
from inspan_core.github.gh import Gh, GitHubError, GitHubLimitError
from inspan_core.github.reply import GitHubReply

LIMITED = '{"message": "API rate limit exceeded"}'
SECONDARY = '{"errors": [{"message": "You have exceeded a secondary rate limit."}]}'
SPENT = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "130"}


@pytest.fixture
def gh(github, repo):
    return Gh(Git.as_user(repo).using(CLICOLOR_FORCE="1", GH_FORCE_TTY="80"), HOST)


def test_listings_are_read_to_their_last_page(github, gh):
    items = [{"id": number} for number in range(250)]
    github.route("GET", "things")(lambda request: request.page(items, "things"))
    github.operation("things")(lambda request: {"viewer": {"things": request.connection(items)}})
    assert list(gh.pages("things?state=open", "things")) == items
    assert list(gh.nodes("query($after: String) { things }", "viewer.things")) == items
    assert len(github.requests) == 6


def test_text_arrives_as_it_is_both_ways(github, gh):
    text = "@/etc/passwd {owner} $(true) \N{SNOWMAN}\r\n\r\nmore"
    github.route("POST", "echo")(lambda request: request.body)
    github.route("GET", "log")(lambda _: Response(b"\x1b[31mred\n\n\xff"))
    assert gh.rest("POST", "echo", {"body": text}) == {"body": text}
    assert gh.download("log") == "\x1b[31mred\n\n\N{REPLACEMENT CHARACTER}"


def test_errors_have_githubs_words_or_name_their_fix(github, gh, repo):
    with pytest.raises(GitHubError, match=r"Not Found \(HTTP 404\)"):
        gh.rest("GET", "nothing")
    with pytest.raises(GitHubError, match="Could not resolve to a Repository"):
        gh.graphql("query { repository() }", owner="org", name="other")
    for broken in ({"GH_ENTERPRISE_TOKEN": "wrong"}, {"PATH": "/nowhere"}):
        with pytest.raises(UnfitError, match="gh auth login"):
            Gh(Git.as_user(repo).using(**broken), HOST).rest("GET", "meta")


def test_a_short_limit_is_waited_out_and_a_long_one_is_reported(github, gh, caplog):
    github.next_responses.append(Response({"message": "Slow down"}, 403, {"Retry-After": 1}))
    began = time.monotonic()
    assert gh.rest("GET", "meta") and time.monotonic() - began >= 1 and "waits for 1 s" in caplog.text
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 1790}
    github.next_responses.append(Response({"errors": [{"message": "API rate limit exceeded"}]}, 200, spent))
    with pytest.raises(GitHubLimitError, match="30 min"):
        gh.graphql("query { viewer }")
    assert len(github.requests) == 3


def test_a_read_that_meets_a_fault_is_sent_again_and_a_write_is_not(github, gh):
    github.next_responses += [Response(b"Bad gateway", 502)] * 2
    with pytest.raises(GitHubError, match="502"):
        gh.rest("POST", "comments", {})
    assert gh.rest("GET", "meta") and len(github.requests) == 3


@pytest.mark.parametrize(
    ("status", "headers", "text", "earlier", "wait_s"),
    [
        (403, SPENT, LIMITED, 0, 31),
        (429, SPENT | {"date": "Thu, 01 Jan 1970 00:02:00 GMT"}, LIMITED, 0, 11),
        (403, SPENT | {"retry-after": "7"}, LIMITED, 0, 7),
        (200, {}, SECONDARY, 0, 60),
        (403, {}, SECONDARY, 2, 240),
        (200, SPENT, '{"data": {}}', 0, None),
        (403, {}, '{"message": "Resource not accessible by integration"}', 0, None),
    ],
)
def test_the_wait_is_that_of_githubs_docs(status, headers, text, earlier, wait_s):
    assert GitHubReply(status, headers, text).limit_wait_s(earlier, now=100) == wait_s
