"""An ACL user: the manual's line is enough, what is missing is named, and no operation stops half-way."""

import re
from pathlib import Path

import pytest

from harness import agent, states
from inspan import UnfitError
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.connection import rights
from inspan_core.ledger.lease import Leaseholder
from inspan_core.ledger.operations import script

MANUAL = (Path(__file__).parents[3] / "docs/redis.md").read_text()
COUNTS = {
    name: count
    for table in (rights.OF_SCRIPT, rights.OF_CLIENTS)
    for count, names in table.items()
    for name in names.split()
}


def set_user(cluster, *rules):
    cluster.redis.client.execute_command("ACL", "SETUSER", "fleet", *rules)


@pytest.fixture
def limited(cluster):
    """A cluster whose workers and clients are the user of the manual."""
    set_user(cluster, *re.search("^ACL SETUSER fleet (.*)", MANUAL, re.MULTILINE)[1].split())
    cluster.url = cluster.url.replace("//", "//fleet:PASSWORD@")
    return cluster


def test_each_command_of_the_script_is_proved_with_enough_arguments(fleet):
    used = set(re.findall(r"(?<!p)call\('([A-Z]+)'", script()))
    assert len(used) > 30 and used <= set(" ".join(rights.OF_SCRIPT.values()).split())
    arities = {name.upper(): abs(about["arity"]) - 1 for name, about in fleet.redis.client.command().items()}
    assert {name: arities[name] for name in COUNTS} == COUNTS


def test_a_user_with_only_the_proved_rights_is_refused_nothing(limited, repo, user):
    assert user.json("doctor", INSPAN_URL=limited.url)["ok"]
    proved = [*COUNTS, *(name for name, *_ in rights.WITH_OWN_WORDS), "MULTI", "EXEC"]
    set_user(limited, "-@all", *(f"+{name.replace(' ', '|')}" for name in proved))
    limited.start_worker("mock")
    assert limited.run(repo, agent("touch a; echo A fact. > $INSPAN_FACTS"), verify="true").state == "done"
    refused = {entry["object"] for entry in limited.redis.client.acl_log()}
    assert refused <= {"client|setinfo", "client"}  # redis-py's greeting


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        (["resetchannels", "-xadd", "-brpop"], "may not use the channels inspan:*, BRPOP, XADD"),
        (["resetkeys", "~other:*"], "may not use the keys inspan:*"),
        (["-@scripting"], "may not use EVALSHA, SCRIPT EXISTS, SCRIPT LOAD"),
    ],
)
def test_doctor_names_the_missing_rights_and_its_fix_grants_them(limited, user, rules, named):
    set_user(limited, *rules)
    checks = user.json("doctor", status=3, INSPAN_URL=limited.url)["checks"]
    [failed] = [check for check in checks if check["status"] == "failed"]
    assert failed["found"].endswith(named)
    set_user(limited, *failed["fix"].partition("ACL SETUSER fleet ")[2].split())
    limited.fleet.ledger.require_all_rights()


def test_a_worker_that_lacks_a_right_says_so_and_does_not_start(limited, user):
    set_user(limited, "resetchannels")
    assert "&inspan:*" in user.inspan("worker", "--backend=mock", status=3, INSPAN_URL=limited.url).stderr


def test_a_cancel_is_whole_or_is_refused_whole(limited):
    run = limited.submit("none", agent(id="a"), agent(id="b"))
    Claim.take(Leaseholder(run.record.ledger, "worker", 600), "mock")
    before = run.status()
    set_user(limited, "-xadd")
    with pytest.raises(UnfitError, match="may not use XADD"):
        run.record.cancel(None, "no more")
    with pytest.raises(UnfitError, match="may not use XADD"):
        limited.fleet.run(run.id).record.tell("a", "A note.")
    assert limited.fleet.run(run.id).status().workstreams == before.workstreams

    set_user(limited, "+xadd", "resetchannels")
    run.record.cancel(None, "no more")
    assert states(run.status()) == {"a": "running", "b": "cancelled"}
    assert run.record.ledger.field(run.record.key("ws", "a"), "stop") == "no more"
