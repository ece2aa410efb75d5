"""The model, key and endpoint of the backends that call a provider from this process."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from inspan_core.errors import UnfitError
from inspan_worker.backends import prices
from inspan_worker.login import Login

DEFAULT_MODELS = {"OPENAI_API_KEY": "openai/gpt-5.2", "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5"}
# Providers that take nothing but a key. The others (Bedrock, Vertex, Ollama...) are left to find their own login.
KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "groq": ("GROQ_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xai": ("XAI_API_KEY",),
}
BASE_SUFFIXES = ("BASE_URL", "API_BASE", "ENDPOINT")


@dataclass(frozen=True)
class Route:
    provider: str
    name: str
    login: Login
    api_key: str | None = field(repr=False)
    api_base: str | None
    api_version: str | None

    @property
    def model(self) -> str:
        """The model as litellm names it."""
        return f"{self.provider}/{self.name}"

    @property
    def access(self) -> dict[str, str | None]:
        """The arguments that take litellm there."""
        return {"api_key": self.api_key, "api_base": self.api_base, "api_version": self.api_version}


def find_route(environ: Mapping[str, str], model: str | None, model_variable: str) -> Route:
    model = model or environ.get(model_variable) or _default_model(environ, model_variable)
    if "/" in model:
        provider, name = model.split("/", 1)
    else:
        provider, name = _provider_of(model, environ), model

    prefixes = ["AZURE_OPENAI", "AZURE"] if provider == "azure" else [provider.upper()]
    keys = KEYS.get(provider) or [f"{prefix}_API_KEY" for prefix in prefixes]
    key = _first_set(environ, keys)
    base = _first_set(environ, (f"{prefix}_{suffix}" for prefix in prefixes for suffix in BASE_SUFFIXES))
    if key:
        login = Login("key", key)
    elif base:
        login = Login("endpoint", f"the provider at {base}")
    elif provider in KEYS:
        raise UnfitError(f"The model {model} needs a key.", f"Set {keys[0]}.")
    else:
        login = Login("own", f"your {provider} login")
    login = replace(login, account=" ".join([provider, environ.get(base, ""), environ.get(key, "")]))
    version = environ.get("AZURE_OPENAI_API_VERSION") if provider == "azure" else None
    return Route(provider, name, login, _api_key(environ, provider, key), environ.get(base), version or None)


def _default_model(environ: Mapping[str, str], model_variable: str) -> str:
    if key := _first_set(environ, DEFAULT_MODELS):
        return DEFAULT_MODELS[key]
    raise UnfitError(
        "There is no model and no key.",
        f"Set {' or '.join(DEFAULT_MODELS)}, "
        f"or set {model_variable} to any litellm model, such as openrouter/qwen/qwen3-coder, and its provider's key.",
    )


def _api_key(environ: Mapping[str, str], provider: str, key: str) -> str | None:
    if key.endswith("_TOKEN"):  # litellm sends a bearer token only if it finds it itself
        return None
    if key:
        return environ[key]
    if provider in KEYS:  # a local server takes any key, but clients insist on one
        return "none"
    return None


def _provider_of(model: str, environ: Mapping[str, str]) -> str:
    guess = "anthropic" if model.startswith("claude") else "openai"
    maker = str(prices.facts(model).get("litellm_provider", guess))
    if maker == "openai" and environ.get("AZURE_OPENAI_ENDPOINT") and not environ.get("OPENAI_API_KEY"):
        return "azure"
    if maker != "openai" and environ.get("OPENAI_BASE_URL") and not _first_set(environ, KEYS.get(maker, ())):
        return "openai"  # a gateway that serves other makers' models
    return maker.partition("-")[0].removesuffix("_converse")


def _first_set(environ: Mapping[str, str], names: Iterable[str]) -> str:
    """Return the name of the first variable that is set, or an empty string."""
    for name in names:
        if environ.get(name):
            return name
    return ""
