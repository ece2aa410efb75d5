"""What can be chosen in a session: its model, and the agent's other config options."""

from collections.abc import Iterator, Mapping
from typing import Any

from inspan_core.errors import InputError, suggest

Json = Mapping[str, Any]
Change = tuple[str, dict[str, Any]]
"""A method of the protocol, and its parameters."""


class SessionConfig:
    def __init__(self, program: str, session: Json) -> None:
        """`session` is the agent's reply on opening one. Older agents list their models apart from the options."""
        self._program = program
        self._options = {option["id"]: option for option in session.get("configOptions") or ()}
        self._model_option = next((o for o in self._options.values() if o.get("category") == "model"), None)
        self._older_models = session.get("models") or {}

    @property
    def models(self) -> list[str]:
        if self._model_option:
            return list(_values(self._model_option))
        return [model["modelId"] for model in self._older_models.get("availableModels", ())]

    @property
    def model(self) -> str | None:
        current = (self._model_option or {}).get("currentValue") or self._older_models.get("currentModelId")
        return str(current) if current else None

    def choose_model(self, model: str) -> Change:
        if not self.models:
            raise InputError(f"{self._program} offers no choice of model. Leave the model out.")
        if model not in self.models:
            raise InputError(f"{self._program} has no model {model!r}. {suggest(model, self.models)}")
        if self._model_option:
            return self.choose(self._model_option["id"], model)
        return "session/set_model", {"modelId": model}

    def choose(self, option: str, value: str | bool) -> Change:
        if option not in self._options:
            hint = suggest(option, self._options) if self._options else "It has none."
            raise InputError(f"{self._program} has no config option {option!r}. {hint}")
        values = list(_values(self._options[option]))
        if values and value not in values:
            raise InputError(f"{self._program}'s {option} cannot be {value!r}. {suggest(str(value), values)}")
        parameters: dict[str, Any] = {"configId": option, "value": value}
        if isinstance(value, bool):
            parameters["type"] = "boolean"
        return "session/set_config_option", parameters


def _values(option: Json) -> Iterator[str]:
    for choice in option.get("options", ()):
        if "value" in choice:
            yield choice["value"]
        else:  # a group
            yield from _values(choice)
