"""Toolchain variables pass, and no secret passes with them."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import agent, executable, log_of
from inspan_worker.process.credentials import without_credentials
from inspan_worker.process.environment import allowed_variables, with_credentials
from inspan_worker.process.toolchain import places_named, turned_to

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs on Linux only")

PASSED = """
    LD_LIBRARY_PATH DYLD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH PKG_CONFIG_PATH CC CXX CFLAGS LDFLAGS
    CMAKE_PREFIX_PATH SDKROOT IN_NIX_SHELL NIX_CFLAGS_COMPILE NIX_CC_WRAPPER_TARGET_HOST_x86_64_unknown_linux_gnu
    CONDA_PREFIX JAVA_HOME CLASSPATH JAVA_TOOL_OPTIONS MAVEN_OPTS GOROOT GOFLAGS CGO_LDFLAGS RUSTFLAGS
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER CC_aarch64_unknown_linux_gnu PYTHONPATH
"""
WITHHELD = """
    CARGO_REGISTRY_TOKEN CARGO_REGISTRIES_WORK_TOKEN CONDA_TOKEN NIX_CONFIG NIX_CC_TOKEN NIX_SECRET_KEY_FILE GOAUTH
    GOOGLE_API_KEY GOOGLE_APPLICATION_CREDENTIALS MAVEN_PASSWORD GRADLE_ENTERPRISE_ACCESS_KEY NODE_AUTH_TOKEN
    CC_TEST_REPORTER_ID JAVA_KEYSTORE_PASSWORD LD_PRELOAD CARGO_TARGET_DIR GOCACHE MAKEFLAGS
"""


def test_toolchain_variables_pass_and_their_secret_neighbours_do_not():
    assert set(allowed_variables(dict.fromkeys((PASSED + WITHHELD).split(), "x"))) == set(PASSED.split())


def test_the_workers_own_python_path_does_not_pass():
    assert allowed_variables({"PYTHONPATH": "/plugins"}) == {}


@pytest.mark.parametrize(
    ("value", "cleaned"),
    [
        ("-Xmx2g -Dhttp.proxyPassword=hunter2 -Dhttp.proxyHost=p", "-Xmx2g -Dhttp.proxyHost=p"),
        ('-Da.secretAccessKey="two words" "-Db.token=two words" -ea', "-ea"),
        ("--batch-mode --password hunter2 -q", "--batch-mode -q"),
        ("-Dsonar.login=abc -Djavax.net.ssl.keyStore=/my.jks -Ddb=me:hunter2@host", ""),
        ("-Drepo=https://me:hunter2@example.com/m2", "-Drepo=https://example.com/m2"),
        ("https://a.example,https://token@b.example|direct", "https://a.example,https://b.example|direct"),
        ("'-Ddb=jdbc:postgresql://host/db?user=me&password=hunter2'", "'-Ddb=jdbc:postgresql://host/db'"),
    ],
)
def test_credentials_are_taken_out_of_a_value(value, cleaned):
    assert without_credentials(value) == cleaned


@pytest.mark.parametrize(
    "value", ["-O2  -DUSE_AUTH=1 -lsecret-1 -loauth x.a", "/opt/openssl@3/lib:/my libs:", "-Dauth.schemes=Basic"]
)
def test_a_harmless_value_is_left_as_it_is(value):
    assert without_credentials(value) == value


def test_a_known_secret_is_withheld_under_any_name_and_setup_gets_it():
    environ = {"LICENSE_KEY": "0123456789", "GRADLE_OPTS": "-Dlicence=0123456789 -ea", "CC": "gcc"}
    assert allowed_variables(environ) == {"GRADLE_OPTS": "-ea", "CC": "gcc"}
    assert with_credentials(environ) == {"GRADLE_OPTS": environ["GRADLE_OPTS"]}


def test_paths_are_found_in_lists_and_flags(tmp_path):
    (tmp_path / "my libs").mkdir()
    environ = {
        "LIBRARY_PATH": f"/a:{tmp_path}/my libs",
        "LDFLAGS": "-L/b -Wl,-rpath,/c -isystem /d --sysroot=/e -Lrelative/f -Durl=https://example.com/g",
        "CLASSPATH": "/h/*",
    }
    found = set(map(str, places_named(environ))) - {f"{tmp_path}/my"}
    assert found == {"/a", f"{tmp_path}/my libs", "/b", "/c", "/d", "/e", "/h"}


def test_paths_into_the_checkout_lead_to_the_workspace_but_for_an_installation():
    environ = {
        "CFLAGS": "-I/code/app/include -I/code/app -I/code/app2",
        "CONDA_PREFIX": "/code/app/.env",
        "LD_LIBRARY_PATH": "/code/app/build:/code/app/.env/lib",
    }
    assert turned_to(Path("/work"), [Path("/code/app")], environ) == {
        "CFLAGS": "-I/work/include -I/work -I/code/app2",
        "CONDA_PREFIX": "/code/app/.env",
        "LD_LIBRARY_PATH": "/work/build:/code/app/.env/lib",
    }


@linux_only
def test_a_gate_builds_against_a_library_in_the_home_folder(user, repo):
    home = Path(user.env["HOME"])
    for name, text in {
        "kit/include/answer.h": "int answer(void);",
        "kit/lib/answer.c": "int answer(void) { return 0; }",
        ".m2/settings.xml": "private",
        "diary": "private",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "libanswer.so", "answer.c"], cwd=home / "kit/lib", check=True)
    repo.commit({"main.c": "#include <answer.h>\nint main(void) { return answer(); }", "include/own.h": ""})
    env = {
        "CPATH": f"{home}/kit/include:{repo.path}/include",
        "LDFLAGS": f"-L{home}/kit/lib",
        "LD_LIBRARY_PATH": f"{home}/kit/lib",
        "MAVEN_ARGS": f"-s {home}/.m2/settings.xml -Duser.home={home} -Dup={home}/kit/..",
    }
    gate = "cc main.c $LDFLAGS -lanswer -o /tmp/main; /tmp/main; test ! -e ~/diary; test ! -e ~/.m2/settings.xml"
    job = user.job(agent("touch include/new.h", attempts=1), verify=gate)
    assert user.json("run", job, INSPAN_SANDBOX="required", **env)["workstreams"][0]["verified"]


@linux_only
def test_bubblewrap_itself_gets_no_library_path(cluster, repo, tmp_path):
    seen = tmp_path / "seen"
    executable(tmp_path / "bin/bwrap", f'echo "[$LD_LIBRARY_PATH]" > {seen}; PATH=${{PATH#*:}} exec bwrap "$@"')
    path = f"{tmp_path}/bin:{Path(sys.executable).parent}:/usr/bin:/bin"
    cluster.start_worker("mock", INSPAN_SANDBOX="required", LD_LIBRARY_PATH="build", PATH=path)
    result = cluster.run(repo, agent("touch a", id="a"), verify='test "$LD_LIBRARY_PATH" = build')
    assert result["a"].verified and seen.read_text() == "[]\n"


def test_a_password_in_jvm_options_reaches_only_setup_and_is_masked(cluster, repo):
    cluster.start_worker("mock", GRADLE_OPTS="-Xmx1g -Drepo.password=hunter2-hunter2")
    run = cluster.submit(
        repo,
        agent("echo $GRADLE_OPTS; cat setup.log", expect="any"),
        workspace={"setup": "echo $GRADLE_OPTS > setup.log"},
    )
    assert run.wait().state == "done"
    assert log_of(run, "output")[0].splitlines() == ["-Xmx1g", "-Xmx1g -Drepo.password=***"]
