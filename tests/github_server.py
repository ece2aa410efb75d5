"""A GitHub for the real gh, on a unix socket, whose repositories are real and reached by an ssh that stays here.

A test file adds to it, and a later handler outranks an earlier one:

    @github.route("GET", r"repos/org/app/actions/jobs/(\\d+)/logs")
    def log(request, job): return Response(b"FAILED")

    @github.operation("reviewThreads")      # a pattern that the query has
    def threads(request): return {"repository": {"pullRequest": {"reviewThreads": request.connection(found)}}}
"""

import json
import re
import shutil
import socketserver
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from harness import executable
from programs import program

HOST = "127.0.0.1"
ALIAS = "127.0.0.2"
"""Another name that ssh has for HOST. No API answers there."""
TOKEN = "dummy-github-token"
MOST_BODY_CHARACTERS = 65_536
MOST_TITLE_CHARACTERS = 256


class Refused(Exception):
    """Raised by an operation, it is an error of GraphQL."""


@dataclass
class Response:
    body: object = None
    """Bytes are sent as plain text, and anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    params: dict
    body: dict

    @property
    def query(self):
        return self.body.get("query", "")

    @property
    def variables(self):
        return self.body.get("variables") or {}

    def page(self, items, key=None):
        """One page of a REST listing, with its Link header."""
        size, number = min(int(self.params.get("per_page", 30)), 100), int(self.params.get("page", 1))
        shown, headers = items[(number - 1) * size : number * size], {}
        if number * size < len(items):
            params = urlencode(self.params | {"page": number + 1})
            headers["Link"] = f'<https://{HOST}/api/v3/{self.path}?{params}>; rel="next"'
        return Response({"total_count": len(items), key: shown} if key else shown, headers=headers)

    def connection(self, nodes, size=100):
        """One page of a GraphQL connection, from the variable `after`."""
        start = int(self.variables.get("after") or 0)
        page_info = {"hasNextPage": start + size < len(nodes), "endCursor": str(start + size)}
        return {"nodes": nodes[start : start + size], "pageInfo": page_info, "totalCount": len(nodes)}


@dataclass
class Pull:
    number: int
    repository: str
    base: str
    head_repository: str
    head: str
    title: str
    body: str
    draft: bool = False
    state: str = "OPEN"
    last_commit: str | None = None
    """Its head when it was merged or closed."""

    @property
    def id(self):
        return f"PR_{self.number}"

    @property
    def url(self):
        return f"https://{HOST}/{self.repository}/pull/{self.number}"


class GitHub:
    """Hosts a copy of `repo` as org/app, and makes that its origin. Whoever has `env` talks to it."""

    def __init__(self, folder, repo):
        self.folder = folder
        self.repositories, self.pulls, self.requests = {}, [], []
        self.next_responses = []
        """Sent first, whatever is asked."""
        self._routes, self._operations = [], []
        self._lock = threading.Lock()
        self._add_operations()
        self._socket = Path(tempfile.mkdtemp(prefix="gh-")) / "socket"  # the path of a socket has to be short
        self.env = self._set_up_programs()
        self.origin = self.host("org/app", repo)
        repo.git("remote", "add", "origin", self.url("org/app"))
        repo.git("fetch", "-q", self.origin.path, "refs/heads/*:refs/remotes/origin/*")
        self._server = socketserver.ThreadingUnixStreamServer(str(self._socket), _Handler)
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        shutil.rmtree(self._socket.parent)

    def with_path(self, path):
        """Return `env` with a PATH that has gh and the ssh, and then `path`."""
        return self.env | {"PATH": f"{self.folder / 'bin'}:{path}"}

    def host(self, name, repo):
        """Host a copy of a repository, and return it."""
        self.repositories[name] = repo.clone(self.folder / f"repositories/{name}.git", "--bare")
        return self.repositories[name]

    def url(self, name, host=HOST):
        return f"git@{host}:{name}.git"

    def route(self, method, pattern):
        """Handle a REST path. The handler gets the request and the pattern's groups, and returns JSON or a Response."""
        return lambda handler: self._routes.insert(0, (method, pattern, handler))

    def operation(self, pattern):
        """Handle the GraphQL that has a pattern. The handler gets the request, and returns the data or a Response."""
        return lambda handler: self._operations.insert(0, (pattern, handler))

    def writes(self):
        return [it for it in self.requests if it.query.startswith("mutation") or (it.method != "GET" and not it.query)]

    def tip(self, repository, branch):
        listing = self.repositories[repository].git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
        return dict(map(str.split, listing.splitlines())).get(f"refs/heads/{branch}")

    def head_commit(self, pull):
        return pull.last_commit or self.tip(pull.head_repository, pull.head)

    def close_pull(self, pull):
        pull.state, pull.last_commit = "CLOSED", self.head_commit(pull)

    def merge(self, pull, squash=False):
        head, base, git = self._fetch_head(pull), self.tip(pull.repository, pull.base), self._git(pull)
        tree = git("merge-tree", "--write-tree", base, head)
        parents = ["-p", base] if squash else ["-p", base, "-p", head]
        who = ["-c", "user.name=GitHub", "-c", "user.email=github@example.com"]
        git("update-ref", f"refs/heads/{pull.base}", git(*who, "commit-tree", tree, *parents, "-m", pull.title))
        pull.state, pull.last_commit = "MERGED", head

    def node(self, pull):
        """A pull request as GraphQL has it."""
        owner, name = pull.head_repository.split("/")
        return {
            "id": pull.id,
            "number": pull.number,
            "url": pull.url,
            "title": pull.title,
            "body": pull.body,
            "state": pull.state,
            "isDraft": pull.draft,
            "baseRefName": pull.base,
            "headRefName": pull.head,
            "headRefOid": self.head_commit(pull),
            "headRepository": {"id": f"R_{pull.head_repository}", "name": name},
            "headRepositoryOwner": {"login": owner},
        }

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            if self.next_responses:
                return self.next_responses.pop(0)
            return self._graphql(request) if request.path == "graphql" else self._rest(request)

    def _rest(self, request):
        for method, pattern, handler in self._routes:
            if method == request.method and (match := re.fullmatch(pattern, request.path)):
                result = handler(request, *map(unquote, match.groups()))
                return result if isinstance(result, Response) else Response(result)
        return Response({"message": "Not Found"}, 404)

    def _graphql(self, request):
        try:
            for pattern, handler in self._operations:
                if re.search(pattern, request.query):
                    result = handler(request)
                    return result if isinstance(result, Response) else Response({"data": result})
            raise Refused(f"The mock does not know {request.query}")
        except Refused as refusal:
            return Response({"data": None, "errors": [{"message": str(refusal)}]})

    def _set_up_programs(self):
        config = self.folder / "ssh_config"
        lines = [
            f'case " $* " in *" -G "*) exec {program("ssh")} -F {config} "$@";; esac',
            "for command; do :; done",
            f'cd {self.folder}/repositories && exec sh -c "$command"',
        ]
        ssh = executable(self.folder / "bin/ssh", "\n".join(lines))
        (self.folder / "bin/gh").symlink_to(program("gh"))
        config.write_text(f"Host {ALIAS}\n  HostName {HOST}\n")
        (self.folder / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {self._socket}\n')
        return {
            "GH_CONFIG_DIR": str(self.folder),
            "GH_HOST": HOST,
            "GH_ENTERPRISE_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
            "DO_NOT_TRACK": "1",
            "GIT_SSH": str(ssh),
        }

    def _add_operations(self):
        self.route("GET", "meta")(lambda _: {"installed_version": "3.18.0"})
        self.operation(r"\brepository\(")(self._repository)
        self.operation(r"\bpullRequests\(")(self._pull_requests)
        self.operation(r"\bcreatePullRequest\(")(self._create_pull)
        self.operation(r"\bupdatePullRequest\(")(self._update_pull)

    def _named(self, request):
        name = f"{request.variables['owner']}/{request.variables['name']}"
        if name not in self.repositories:
            raise Refused(f"Could not resolve to a Repository with the name '{name}'.")
        return name

    def _repository(self, request):
        name = self._named(request)
        tip = self.tip(name, request.variables.get("ref", "").removeprefix("refs/heads/"))
        found = {
            "id": f"R_{name}",
            "name": request.variables["name"],
            "owner": {"login": request.variables["owner"]},
            "url": f"https://{HOST}/{name}",
            "defaultBranchRef": {"name": self.repositories[name].git("symbolic-ref", "--short", "HEAD")},
            "viewerPermission": "WRITE",
            "ref": tip and {"target": {"oid": tip}},
        }
        return {"repository": found}

    def _pull_requests(self, request):
        wanted = self._named(request), request.variables["head"]
        nodes = [self.node(pull) for pull in reversed(self.pulls) if (pull.repository, pull.head) == wanted]
        return {"repository": {"pullRequests": request.connection(nodes)}}

    def _create_pull(self, request):
        given = request.variables["input"]
        repository = given["repositoryId"].removeprefix("R_")
        owner, _, head = given["headRefName"].rpartition(":")
        forks = [name for name in self.repositories if name.startswith(f"{owner}/")]
        head_repository = given.get("headRepositoryId", "").removeprefix("R_") or (forks[0] if owner else repository)
        pull = Pull(len(self.pulls) + 1, repository, given["baseRefName"], head_repository, head, "", "")
        pull.draft = given.get("draft", False)
        for other in self.pulls:
            if (other.state, other.head_repository, other.head) == ("OPEN", head_repository, head):
                raise Refused(f"A pull request already exists for {head_repository.split('/')[0]}:{head}.")
        if not self.head_commit(pull):
            raise Refused("Head sha can't be blank, Head ref must be a branch")
        self._edit(pull, given)
        self.pulls.append(pull)
        return {"createPullRequest": {"pullRequest": self.node(pull)}}

    def _update_pull(self, request):
        given = request.variables["input"]
        [pull] = [pull for pull in self.pulls if pull.id == given["pullRequestId"]]
        self._edit(pull, given)
        return {"updatePullRequest": {"pullRequest": self.node(pull)}}

    def _edit(self, pull, given):
        if len(given.get("body", "")) > MOST_BODY_CHARACTERS:
            raise Refused(f"Body is too long (maximum is {MOST_BODY_CHARACTERS} characters)")
        if not 0 < len(given.get("title", pull.title).strip()) <= MOST_TITLE_CHARACTERS:
            raise Refused(f"Title is blank or too long (maximum is {MOST_TITLE_CHARACTERS} characters)")
        if "baseRefName" in given:
            base = self.tip(pull.repository, given["baseRefName"])
            if not base:
                raise Refused("Base sha can't be blank, Base ref must be a branch")
            if not self._git(pull)("rev-list", f"{base}..{self._fetch_head(pull)}"):
                raise Refused(f"No commits between {given['baseRefName']} and {pull.head}")
            pull.base = given["baseRefName"]
        pull.title, pull.body = given.get("title", pull.title), given.get("body", pull.body)

    def _git(self, pull):
        return self.repositories[pull.repository].git

    def _fetch_head(self, pull):
        refspec = f"+refs/heads/{pull.head}:refs/pull/{pull.number}/head"
        self._git(pull)("fetch", "-q", self.repositories[pull.head_repository].path, refspec)
        return self.head_commit(pull)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _handle(self):
        url, content = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        path = re.sub("^/api/(v3/)?", "", url.path)
        if self.headers["Host"] != HOST:
            response = Response({"message": f"There is no GitHub at {self.headers['Host']}."}, 404)
        elif self.headers["Authorization"] != f"token {TOKEN}":
            response = Response({"message": "Bad credentials"}, 401)
        else:
            request = Request(self.command, path, dict(parse_qsl(url.query)), json.loads(content or "{}"))
            response = self.server.github.respond(request)
        is_text = isinstance(response.body, bytes)
        body = response.body if is_text else json.dumps(response.body).encode()
        headers = {"Content-Type": "text/plain" if is_text else "application/json", "Content-Length": len(body)}
        self.send_response(response.status)
        for name, value in (headers | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _handle
