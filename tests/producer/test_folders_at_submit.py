"""What submit makes of `dir`, and of the folder that it is called in."""

import json

import pytest

from inspan import Job
from inspan.submit.folders import with_gate_here
from inspan.submit.submission import Submission
from inspan_core.errors import InputError
from inspan_core.run.gate import Gate


@pytest.fixture(autouse=True)
def services(repo, monkeypatch, tmp_path):
    (repo.path / "outside").symlink_to(tmp_path)
    (repo.path / "short").symlink_to("services/billing")
    repo.commit({"services/billing/a": "", "services/check out/a": ""})
    monkeypatch.chdir(repo)


def submitted(*workstreams, **fields):
    return Submission(Job(workstreams=[{"task": "Tidy.", **workstream} for workstream in workstreams], **fields), {})


def test_each_gate_has_the_folder_of_where_it_is_written():
    own = {"each": ["billing", "check out"], "dir": "./services/{each}/", "verify": "make"}
    specs = submitted(own, {"dir": ".", "verify": "make"}, {}, {"repo": "none"}, dir="services", verify="make").specs
    assert [spec.dir for spec in specs] == ["services/billing", "services/check out", "", "services", ""]
    assert [[gate.dir for gate in spec.gates] for spec in specs] == [
        ["services", "services/billing"],
        ["services", "services/check out"],
        ["services", ""],
        ["services"],
        [],
    ]


def test_one_command_in_two_folders_is_no_shared_gate():
    rows = submitted(*({"dir": folder, "verify": "make"} for folder in ("services", "services", "short"))).rows()
    assert [len(json.loads(row["fields"]["spec"]).get("shared_gates", [])) for row in rows] == [1, 1, 0]


@pytest.mark.parametrize("gate", [Gate("make"), Gate("a\nb", "check out")])
def test_a_gate_is_read_as_it_was_stored(gate):
    assert Gate.from_stored(gate.to_stored()) == gate


@pytest.mark.parametrize("folder", ["/etc", "~/code", "../other", "services/../..", ".git/hooks"])
def test_a_dir_is_inside_the_repository(repo, folder):
    repo.write({"job.yaml": f"dir: {folder}\nworkstreams: [{{task: x}}]"})
    with pytest.raises(InputError, match=r"job\.yaml.*must be a folder inside the repository"):
        Job.load("job.yaml")


@pytest.mark.parametrize(
    ("workstream", "problem"),
    [
        ({"dir": "{each}", "each": ["../other"]}, "must be a folder inside"),
        ({"dir": "outside"}, "leads out of the repository"),
        ({"dir": "outside/new", "task": "Create new."}, "leads out of the repository"),
        ({"dir": "README.md"}, "is not a folder"),
        ({"dir": "services/biling", "task": "Tidy billing."}, "Did you mean 'services/billing'"),
        ({"dir": "billing"}, "Did you mean 'services/billing'"),
        ({"dir": "untracked"}, "Commit it"),
        ({"dir": "services", "repo": "none"}, "`repo` is none"),
    ],
)
def test_a_dir_that_cannot_be_worked_in_is_refused(repo, workstream, problem):
    repo.write({"untracked/a": ""})
    with pytest.raises(InputError, match=rf"workstreams\[0\]\.dir: .*{problem}"):
        submitted(workstream)


def test_the_folder_of_the_jobs_gate_is_checked_too():
    with pytest.raises(InputError, match=r"^dir: .*no folder nowhere"):
        submitted({"dir": "services"}, dir="nowhere", verify="make")


def test_a_dir_may_be_missing_if_the_task_or_a_need_is_to_create_it():
    submission = submitted({"id": "a", "task": "Start the Ledger service."}, {"needs": "a"}, dir="services/ledger")
    assert submission.notices == ["services/ledger is not in the repository yet, so the work has to create it."]


@pytest.mark.parametrize(
    ("typed_in", "file", "fields", "is_said"),
    [
        ("services", "job.json", {}, True),
        (".", "services/job.json", {}, True),
        (".", "job.json", {}, False),
        ("services", "services/job.json", {"dir": "."}, False),
    ],
)
def test_a_job_with_no_dir_says_that_it_works_at_the_root(repo, monkeypatch, typed_in, file, fields, is_said):
    repo.write({file: json.dumps({"workstreams": [{"task": "x"}], **fields})})
    monkeypatch.chdir(typed_in)
    submission = Submission(Job.load(repo.path / file), {})
    assert submission.specs[0].dir == ""
    assert any("at the repository's root, not in services" in notice for notice in submission.notices) == is_said


@pytest.mark.parametrize(
    ("fields", "folders"),
    [
        ({}, ["services/billing", ""]),
        ({"dir": "services"}, ["services", "services"]),
        ({"defaults": {"verify": "make lint"}}, ["", ""]),
    ],
)
def test_a_gate_typed_in_a_subfolder_moves_no_gate_of_the_file(monkeypatch, fields, folders):
    monkeypatch.chdir("services/billing")
    job = Job(workstreams=[{"task": "x"}, {"task": "y", "verify": "make own"}], verify="make", **fields)
    specs = Submission(with_gate_here(job), {}).specs
    assert [spec.dir for spec in specs] == folders
    assert {spec.job_gate for spec in specs} == {Gate("make", "services/billing")}


def test_a_gate_typed_in_a_subfolder_says_nothing_of_another_repository(repo, monkeypatch, tmp_path):
    job = Job(repo=repo.clone(tmp_path / "other"), workstreams=[{"task": "x"}], verify="make")
    monkeypatch.chdir("services")
    assert with_gate_here(job).dir == ""
