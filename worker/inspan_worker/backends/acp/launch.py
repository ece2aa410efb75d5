"""From a workstream's agent binary and provider options to the command that is run."""

import os
import shlex
import shutil
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from inspan_core.errors import InputError
from inspan_worker.backends.acp.agents import AGENTS, AcpAgent, agent_for
from inspan_worker.backends.acp.info import lacks_protocol, require_login
from inspan_worker.backends.cli.login import find_binary
from inspan_worker.backends.failures import check_provider_options
from inspan_worker.backends.protocol import Setup

Words = Annotated[list[str], BeforeValidator(lambda given: shlex.split(given) if isinstance(given, str) else given)]


class AcpOptions(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    command: Words = []
    """Takes the place of the agent binary and its flags."""
    args: Words = []
    config: dict[str, str | bool] = {}
    """Values for the session's config options, by their ids."""

    @classmethod
    def of(cls, setup: Setup) -> Self:
        check_provider_options(setup, cls.model_fields)
        try:
            return cls.model_validate(setup.options.provider_options)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"The provider option {problem['loc'][0]!r} is wrong. {problem['msg']}.") from None


@dataclass(frozen=True)
class AcpLaunch:
    agent: AcpAgent
    argv: list[str]
    env: dict[str, str]
    config: dict[str, str | bool]
    model: str | None
    """The model that the command line or the variables name."""

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0])

    @classmethod
    def of(cls, setup: Setup) -> Self:
        options = AcpOptions.of(setup)
        agent = agent_for(options.command[0] if options.command else setup.agent_binary)
        argv = [*_command(setup, options, agent), *options.args]
        env = {**agent.env, **require_login(setup.environ, setup.agent_binary, setup.model).env}
        # inspan's tools are served on loopback, which a proxy cannot reach.
        exempt = setup.guard.env.get("NO_PROXY") or setup.guard.env.get("no_proxy")
        env |= dict.fromkeys(["NO_PROXY", "no_proxy"], f"{exempt},127.0.0.1" if exempt else "127.0.0.1")
        if setup.model and agent.model_flag:
            argv.append(f"{agent.model_flag}={setup.model}")
        if setup.model and agent.model_variable:
            env[agent.model_variable] = setup.model
        return cls(agent, argv, env, options.config, env.get(agent.model_variable or ""))


def _command(setup: Setup, options: AcpOptions, agent: AcpAgent) -> list[str]:
    if options.command:
        program, *arguments = options.command
        # Not by the agent's PATH, where a shim would count it as a nested agent.
        found = None if "/" in program else shutil.which(program, path=setup.environ.get("PATH"))
        return [found or program, *arguments]
    if lacks_protocol(setup.agent_binary):
        known = ", ".join(known.name for known in AGENTS)
        raise InputError(
            f"{setup.agent_binary} does not speak the Agent Client Protocol. Set agent_binary to an agent that does "
            f"({known}), or give another's `command` in provider_options."
        )
    return [find_binary(setup.environ, setup.agent_binary), *agent.arguments]
