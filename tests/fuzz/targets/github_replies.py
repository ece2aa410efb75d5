"""Whatever answers in GitHub's place, its reply can be read, and a wait is a number of seconds."""

import math

from inspan_core.github.reply import GitHubReply

SEEDS = [
    'HTTP/2.0 200 OK\r\nLink: <a>; rel="next"\r\n\r\n{"errors": [{"message": "rate limit"}, {"field": "a"}, "b"]}',
    'HTTP/2.0 429 No\nRetry-After: 3\n\n{"message": "a"}',
    "HTTP/1.1 403 No\nX-Ratelimit-Remaining: 0\nX-Ratelimit-Reset: 9\nDate: Mon, 04 Jan 2027 10:00:00 GMT\n\n[]",
]
WORDS = ['"errors": ', "true", "\N{SUPERSCRIPT TWO}", "9" * 60, "[" * 60, '{"errors": 1}']


def check(data):
    if reply := GitHubReply.parse(data.decode(errors="replace")):
        assert reply.problem or reply.status < 300
        assert reply.next_page != ""
        wait_s = reply.limit_wait_s(1, 0)
        assert wait_s is None or 0 <= wait_s < math.inf
