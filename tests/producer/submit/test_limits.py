"""A limit on spending that cannot hold is refused before any worker starts."""

import pytest

from harness import executable
from inspan.submit.nesting import nesting_limits
from inspan.submit.submission import Submission
from inspan_core.errors import InputError
from inspan_core.job.job import Job


def submission(environ, budget=None, **workstream):
    workstreams = [{"id": "a", "task": "x", "repo": "none", **workstream}]
    return Submission(Job.model_validate({"budget": budget, "workstreams": workstreams}), environ)


def test_check_doctor_and_run_refuse_alike(user, tmp_path):
    binary = executable(tmp_path / "agent", f"touch {tmp_path}/ran")
    job = user.job({"id": "a", "task": "x", "agent_binary": str(binary)}, budget=5)
    said = [user.inspan("check", job, status=2).stderr, user.inspan("run", job, status=2).stderr]
    said += [check["found"] for check in user.json("doctor", job, status=3)["checks"] if check["name"] == "budget"]
    assert ["for a, neither a budget nor `max_tokens` can hold" in text for text in said] == [True] * 3
    assert not (tmp_path / "ran").exists()


def test_a_model_from_a_variable_needs_a_price_unless_tokens_are_limited_or_a_worker_decides():
    environ = {"MINI_MODEL": "openai/mine", "OPENAI_API_KEY": "dummy"}
    with pytest.raises(InputError, match="no price for the model openai/mine"):
        submission(environ, 5, backend="mini").check_limits()
    submission(environ, 5, backend="mini", max_tokens=1000).check_limits()
    submission(environ, 5, backend="mini").check_limits(served=["mini"])


def test_a_backend_on_which_a_budget_cannot_hold_is_left_out_of_a_failover_list():
    job = submission({}, 5, backend=["cli", "mock"], agent_binary="other")
    job.check_limits()
    assert job.backends == ["mock"]
    assert job.notices[-1].startswith("Leaving out the cli backend")


@pytest.mark.parametrize(
    ("environ", "has_limits", "most"), [({}, False, "3"), ({}, True, "1"), ({"AMPLIHACK_MAX_DEPTH": "2"}, True, "2")]
)
def test_under_a_limit_no_nested_agent_starts_unless_the_user_has_set_a_depth(environ, has_limits, most):
    assert nesting_limits(environ, has_limits=has_limits)["AMPLIHACK_MAX_DEPTH"] == most
