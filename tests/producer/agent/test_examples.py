import json
import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"


def run(example, *arguments, cwd):
    return subprocess.check_output([sys.executable, EXAMPLES / example, *arguments], cwd=cwd, text=True)


def test_the_tools_example(model, tmp_path):
    model.add("", [{"shell": "touch made"}, {"tool": "stock", "arguments": {"part": "bolt"}}, {"say": "Plenty."}])
    assert run("tools.py", "claude", cwd=tmp_path).endswith("[stock {'part': 'bolt'}]\nPlenty.\n")
    assert "412" in model.requests[-1].tool_results[-1] and not (tmp_path / "made").exists()


def test_the_structured_example(model, tmp_path):
    model.add("", [{"say": {"language": "Go", "has_tests": True}}])
    assert run("structured.py", "copilot", cwd=tmp_path) == "Survey(language='Go', has_tests=True)\n"


def test_the_workflow_example(model, inspan_fleet, repo):
    model.add("Greet.", [{"say": "Create hello.txt."}])
    model.add("Create hello.txt.", [{"shell": "echo hi > hello.txt"}, {"say": "Created."}])
    said = run("workflow.py", "openai/gpt-4.1", "claude", "Greet.", "test -s hello.txt", cwd=repo)
    (branch,) = repo.branches() - {"main"}
    assert said == f"Created.\nBranch: {branch}, verified: True\n" and repo.show(branch, "hello.txt") == "hi"


def test_an_installed_third_party_backend_gets_its_own_queue(user, repo, tmp_path):
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, EXAMPLES / "plugin"], check=True)
    repo.commit({"Makefile": "hello.txt:\n\techo hi > $@\n"})
    job = user.job({"id": "a", "backend": "make", "task": "Build hello.txt"})
    (result,) = json.loads(user.inspan("run", job, "--json", PYTHONPATH=str(tmp_path / "site")).stdout)["workstreams"]
    assert (result["backend"], result["answer"]) == ("make", "Built hello.txt.")
    assert repo.show(result["commit"], "hello.txt") == "hi"


def test_the_fixtures_work_in_a_users_project_as_the_docs_show(model, tmp_path):
    shown = re.search(r"```python\n(.*?)```", (EXAMPLES.parent / "docs/testing.md").read_text(), re.DOTALL)
    (tmp_path / "test_mine.py").write_text(shown[1])
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'base'}"]
    assert "1 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
