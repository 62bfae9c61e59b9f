"""An endpoint that is named on the command line, in our spelling or in lm-evaluation-harness's."""

import shlex
from pathlib import Path
from typing import Any

from holieval.clients.endpoint.providers import PROVIDERS, find_provider, full_name
from holieval.config.overrides import parse_pairs
from holieval.core.deployment import ClientSpec, Deployment
from holieval.core.settings import Settings
from holieval.errors import InputError

LITELLM = "litellm/"
"""What a model's name begins with if the rest is LiteLLM's name for it."""
VLLM = "vllm/"
"""What a model's name begins with if the rest is a Hub id or folder for vLLM to run in this process."""

SERVED_BACKENDS = {
    "local-completions": "completions",
    "local-chat-completions": "chat",
    "openai-completions": "completions",
    "openai-chat-completions": "chat",
}
"""lm-evaluation-harness's names for a model behind a server, each with its type of endpoint."""
_ROUTES = ("/completions", "/responses")
_OTHER_NAMES = {"num_concurrent": "parallelism", "timeout": "request_timeout"}
# Ids are sent wherever they are needed, and each request goes alone.
_NO_EFFECT = ("tokenized_requests", "batch_size")


def with_endpoint(
    chosen: list[tuple[str | None, Any]], options: dict[str, Any], settings: Settings
) -> list[tuple[str | None, Any]]:
    """Puts the endpoint that the command names, if any, into `options`, which then has a `base_url`."""
    if "pretrained" in options and [model for _, model in chosen] == ["vllm"]:
        chosen = [(None, VLLM + str(options.pop("pretrained")))]
    elif any(isinstance(model, str) and model == "vllm" for _, model in chosen):
        raise InputError("--model vllm goes alone, with --model_args pretrained=NAME. Or give --model vllm/NAME.")
    backend = next((model for _, model in chosen if isinstance(model, str) and model in SERVED_BACKENDS), None)
    if backend:
        name = options.pop("model", None) or options.pop("pretrained", None)
        if name is None or len(chosen) > 1:
            raise InputError(f"--model {backend} goes alone, with --model_args model=NAME,base_url=URL")
        if backend.startswith("openai"):
            openai = PROVIDERS["openai"]
            options.setdefault("base_url", openai.url_from_environment() or openai.url)
        usual_tokenizer = "huggingface" if backend == "local-completions" else None
        if options.pop("tokenizer_backend", usual_tokenizer) == "huggingface":
            options.setdefault("tokenizer", str(name))
        for key in _NO_EFFECT:
            options.pop(key, None)
        options["endpoint_type"], chosen = SERVED_BACKENDS[backend], [(None, str(name))]
    options |= {name: value for name in ("base_url", "endpoint_type") if (value := vars(settings)[name])}
    if backend or "base_url" in options:
        options |= {new: options.pop(old) for old, new in _OTHER_NAMES.items() if old in options}
    are_hosted = bool(chosen) and all(isinstance(model, str) and find_provider(model) for _, model in chosen)
    if "endpoint_type" in options and "base_url" not in options and not are_hosted:
        raise InputError("an endpoint needs its address. Give --base-url, as in --base-url http://localhost:8000/v1")
    return chosen


def refuse_unchosen_servers(deployments: list[Deployment], settings: Settings) -> None:
    """Raises InputError if a deployment that nobody named would send the prompts to a server.

    The file may have come with a cloned folder, and even a local port may be a gateway that sends them on.
    """
    from holieval.clients.client import CLIENTS
    from holieval.clients.endpoint.address import TRUSTED_URLS, is_trusted
    from holieval.clients.endpoint.client import EndpointClient

    for deployment in deployments:
        spec = deployment.client_spec
        is_known = spec.class_name in CLIENTS or spec.class_name.startswith("holieval.")  # others are not imported
        if not is_known or not issubclass(CLIENTS.get(spec.class_name), EndpointClient):
            continue
        url = spec.args.get("base_url")
        if url and is_trusted(str(url)):
            continue
        place = str(url).partition("?")[0] if url else "a provider"
        to_trust = f", or list the URL in {TRUSTED_URLS}" if url else ""
        raise InputError(
            f"no model was named, and {Path(settings.local_path) / 'model_deployments.yaml'} would send the prompts "
            f"to {place}. If you want that, give --model {shlex.quote(deployment.name)}{to_trust}."
        )


def endpoint_deployment(name: str, options: dict[str, Any], settings: Settings) -> Deployment | None:
    """The model of this name at the command's endpoint, or at the provider that the name begins with.

    None means that the name is for a local model. `options` are the command's options for every client.
    """
    url, hosted = options.get("base_url"), find_provider(name)
    is_folder = Path(name).expanduser().is_dir()
    # With a route, the server is a plain OpenAI-compatible one, and knows the model by its whole name.
    has_route = url and ("endpoint_type" in options or str(url).partition("?")[0].rstrip("/").endswith(_ROUTES))
    if name.startswith(LITELLM):
        spec = ClientSpec("litellm", {"model": name.removeprefix(LITELLM)})
    elif hosted and not has_route:
        if is_folder and not url:
            raise InputError(
                f"{name} is both a folder here and a model at {hosted[0].name}. For the folder, give ./{name}. "
                "For the hosted model, run the command from another folder."
            )
        spec = ClientSpec("openai", {"model": hosted[1], "provider": hosted[0].name})
    elif url:
        spec = ClientSpec("openai", {"model": name})
    elif (meant := full_name(name)) and not is_folder:
        raise InputError(f"{name} looks like a hosted model. Give {meant}, or give --base-url for another server.")
    else:
        return None
    length = settings.max_length or parse_pairs("--model-args", settings.model_args).get("max_length")
    return Deployment(name, spec, max_sequence_length=length)
