"""Reviews and checks for the mock GitHub, paged and limited as GitHub's docs say."""

import itertools
import re
from collections import defaultdict

from github_server import HOST, MOST_BODY_CHARACTERS, Refused, Response

USER = "user"
REPOSITORY = "repos/([^/]+/[^/]+)"


class Reviews:
    def __init__(self, github):
        self.github = github
        self.permissions = {USER: "admin", "writer": "write", "reader": "read"}
        """A number is the status with which GitHub refuses to tell."""
        self.page_size = 100
        self.on_reply = lambda: None
        """Called when a reply has been stored, and is not confirmed yet. It may return a Response."""
        self._threads, self._check_runs, self._statuses = defaultdict(list), defaultdict(list), defaultdict(list)
        self._annotations, self._logs = {}, {}
        self._ids = itertools.count(5_000_000_000)
        github.route("GET", rf"{REPOSITORY}/pulls/(\d+)")(self._pull)
        github.route("GET", rf"{REPOSITORY}/collaborators/([^/]+)/permission")(self._permission)
        github.route("GET", rf"{REPOSITORY}/commits/(\w+)/check-runs")(self._list_check_runs)
        github.route("GET", rf"{REPOSITORY}/commits/(\w+)/status")(self._combined_status)
        github.route("GET", rf"{REPOSITORY}/check-runs/(\d+)/annotations")(self._list_annotations)
        github.route("GET", rf"{REPOSITORY}/actions/jobs/(\d+)/logs")(self._redirect_to_log)
        github.route("GET", r"logs/(\d+)")(lambda _, job: Response(self._logs[int(job)].encode()))
        github.operation(r"\breviewThreads\(")(self._review_threads)
        github.operation(r"on PullRequestReviewThread\b")(self._more_comments)
        github.operation(r"\baddPullRequestReviewThreadReply\(")(self._reply)

    def thread(self, path, line, text, by="writer", pull=None, comment=(), **fields):
        pull = pull or self.github.pulls[-1]
        thread = {"id": f"PRRT_{next(self._ids)}", "isResolved": False, "path": path, "diffSide": "RIGHT"}
        thread |= {"line": line, "originalLine": line, "originalStartLine": None, "comments": [], **fields}
        self._threads[pull.number].append(thread)
        self.comment(thread, text, by, originalCommit={"oid": self.github.head_commit(pull)}, **dict(comment))
        return thread

    def comment(self, thread, text, by="writer", **fields):
        comment = {"id": f"PRRC_{next(self._ids)}", "body": text, "state": "SUBMITTED", "isMinimized": False}
        comment |= {"author": {"__typename": "User", "login": by}, "viewerDidAuthor": by == USER, "diffHunk": ""}
        thread["comments"].append(comment | fields)
        return comment["id"]

    def answers(self, thread):
        return [comment["body"] for comment in thread["comments"] if comment.get("wasPosted")]

    def check(self, name, conclusion="failure", log=None, annotations=(), summary=None, pull=None):
        """A job of GitHub Actions. Without `log`, that has expired."""
        number = next(self._ids)
        run = {"id": number, "name": name, "status": "completed" if conclusion else "in_progress"}
        run |= {"conclusion": conclusion, "app": {"slug": "github-actions"}}
        run |= {"output": {"title": None, "summary": summary, "text": None, "annotations_count": len(annotations)}}
        self._check_runs[self.github.head_commit(pull or self.github.pulls[-1])].append(run)
        self._annotations[number] = [
            {"path": path, "start_line": line, "end_line": line, "annotation_level": level, "message": message}
            for level, path, line, message in annotations
        ]
        if log is not None:
            self._logs[number] = "\ufeff" + "".join(f"2026-01-02T03:04:05.6789012Z {it}\n" for it in log.splitlines())

    def status(self, context, state="failure", description=None):
        status = {"context": context, "state": state, "description": description, "target_url": None}
        self._statuses[self.github.head_commit(self.github.pulls[-1])].append(status)

    def _pull(self, request, repository, number):
        pull = self.github.pulls[int(number) - 1]
        state = {"state": "open" if pull.state == "OPEN" else "closed", "merged": pull.state == "MERGED"}
        return state | {"number": pull.number, "head": {"ref": pull.head, "sha": self.github.head_commit(pull)}}

    def _permission(self, request, repository, login):
        permission = self.permissions.get(login, 404)
        return Response({"message": "No"}, permission) if isinstance(permission, int) else {"permission": permission}

    def _list_check_runs(self, request, repository, commit):
        return request.page(self._check_runs[commit], "check_runs")

    def _combined_status(self, request, repository, commit):
        return request.page(list({it["context"]: it for it in self._statuses[commit]}.values()), "statuses")

    def _list_annotations(self, request, repository, run):
        return request.page(self._annotations[int(run)])

    def _redirect_to_log(self, request, repository, job):
        if int(job) not in self._logs:
            return Response({"message": "Gone"}, 410)
        return Response(b"", 302, {"Location": f"https://{HOST}/api/v3/logs/{job}"})

    def _review_threads(self, request):
        if not all(1 <= int(size) <= 100 for size in re.findall(r"first: *(\d+)", request.query)):
            raise Refused("A connection has a limit of 100 records.")
        size = self.page_size
        threads = [
            thread | {"comments": {"nodes": comments[:size], "pageInfo": self._first_page(comments)}}
            for thread in self._threads[request.variables["number"]]
            if (comments := thread["comments"])
        ]
        return {"repository": {"pullRequest": {"reviewThreads": request.connection(threads, size)}}}

    def _first_page(self, comments):
        return {"hasNextPage": len(comments) > self.page_size, "endCursor": str(self.page_size)}

    def _more_comments(self, request):
        comments = self._find(request.variables["id"])["comments"]
        return {"node": {"comments": request.connection(comments, self.page_size)}}

    def _reply(self, request):
        body = request.variables["body"]
        if len(body) > MOST_BODY_CHARACTERS:
            raise Refused(f"Body is too long (maximum is {MOST_BODY_CHARACTERS} characters)")
        posted = self.comment(self._find(request.variables["threadId"]), body, USER, wasPosted=True)
        return self.on_reply() or {"addPullRequestReviewThreadReply": {"comment": {"id": posted}}}

    def _find(self, thread_id):
        [thread] = [thread for threads in self._threads.values() for thread in threads if thread["id"] == thread_id]
        return thread
