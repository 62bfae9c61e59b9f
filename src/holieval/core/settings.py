"""The options of one command. The flags of `holieval-run` and the keywords of `holieval.run` are these fields."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from holieval.core.deployment import Prices
from holieval.errors import InputError

Dtype = Literal["auto", "float32", "float16", "bfloat16", "float64"]


@dataclass(frozen=True)
class Settings:
    # Which runs. These end up in the run specs.
    max_eval_instances: int | float | None = None
    """A count, or a fraction below 1."""
    target_error: float | None = None
    num_shots: int | None = None
    fewshot_seed: int | None = None
    fewshot_delimiter: str | None = None
    subsample_seed: int | None = None
    split: Literal["train", "valid", "validation", "test"] | None = None
    max_length: int | None = None
    system_prompt: str | None = None
    apply_chat_template: bool = False
    fewshot_as_multiturn: bool | None = None
    gen_kwargs: str | None = None
    num_train_trials: int | None = None
    toxicity_classifier: str | None = None
    priority: int | None = None
    groups_to_run: list[str] = field(default_factory=list)
    skip_unknown: bool = False
    allow_code_execution: bool = False
    plugins: list[str] = field(default_factory=list)

    # Places.
    suite: str = "default"
    output_path: str = "benchmark_output"
    output_dir: str | None = None
    """An output path that also gets each run's results under its task key."""
    local_path: str = "prod_env"
    data_root: str | None = None
    cache_dir: str | None = None
    disable_cache: bool = False

    # Local models. Those that change results are part of the model's fingerprint.
    enable_huggingface_models: list[str] = field(default_factory=list)
    enable_local_huggingface_models: list[str] = field(default_factory=list)
    model_args: str | None = None
    revision: str | None = None
    tokenizer: str | None = None
    add_bos_token: bool | None = None
    device: str | None = None
    dtype: Dtype | None = None
    batch_size: int | None = None
    engine: Literal["auto", "plain"] = "auto"
    trust_remote_code: bool = False

    # Replicas of a local model, as Ray actors.
    workers: int | None = None
    gpus_per_worker: int | float | None = None
    ray_address: str | None = None

    # Endpoints. None leaves the choice to the deployment.
    base_url: str | None = None
    endpoint_type: Literal["completions", "chat"] | None = None
    parallelism: int | None = None
    request_timeout: float | None = None
    max_retries: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    no_stream: bool = False

    # Budgets, for the whole command.
    max_cost: float | None = None
    max_total_tokens: int | None = None
    max_time: float | None = None
    prices: list[float] = field(default_factory=list)
    """US dollars for a million tokens: input, output and, if it differs, cached input."""

    runtime_profile: list[str] = field(default_factory=list)
    carbon_intensity: float | None = None
    """Grams of CO2 for a kWh."""

    # Where the saved results are sent.
    remote_output_dir: str | None = field(default=None, repr=False)
    hf_save_dir: str | None = None
    wandb_run_path: str | None = None
    gsheet: str | None = None

    dry_run: bool = False
    exit_on_error: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if self.output_dir:
            if self.output_path not in (self.output_dir, Settings.output_path):
                raise InputError(
                    f"output_dir is {self.output_dir!r} and output_path is {self.output_path!r}, "
                    "but both say where the results go. Give one of them."
                )
            object.__setattr__(self, "output_path", self.output_dir)
        limit = self.max_eval_instances
        if limit is not None and not (0 < limit < 1 or (type(limit) is int and limit >= 1)):
            raise InputError(f"the limit is {limit}, but must be 1 or more and whole, or a fraction between 0 and 1")
        lowest = {"num_shots": 0, "num_train_trials": 1, "batch_size": 1, "max_length": 2}
        lowest |= {"parallelism": 1, "max_retries": 0, "max_total_tokens": 0, "workers": 1, "gpus_per_worker": 0}
        for name in ("max_cost", "max_time", "carbon_intensity"):
            if (amount := getattr(self, name)) is not None and not 0 <= amount < math.inf:
                raise InputError(f"{name} is {amount}, but must be a number, 0 or more")
        if self.target_error is not None and not 0 < self.target_error < math.inf:
            raise InputError(f"target_error is {self.target_error}, but must be above 0, as in 0.02 for ±2 points")
        if (gpus := self.gpus_per_worker) is not None and not self.uses_ray:
            raise InputError("gpus_per_worker needs --workers or --ray-address")
        if gpus and not (gpus < 1 or float(gpus).is_integer()):
            raise InputError(f"gpus_per_worker is {gpus}, but must be whole, or a fraction below 1")
        if self.uses_ray and ":" in (self.device or ""):
            raise InputError(
                f"Ray gives each worker its GPUs, so {self.device} cannot apply. Use CUDA_VISIBLE_DEVICES."
            )
        if (prompt := self.system_prompt) and os.path.isfile(prompt):  # noqa: PTH113 (Path raises for a long text)
            raise InputError(f'system_prompt takes the text itself, not a file. In a shell, give "$(cat {prompt})".')
        if self.prices:
            if len(self.prices) not in (2, 3):
                raise InputError("prices takes two or three numbers: input, output and, if it differs, cached input")
            Prices(*self.prices)
        for name, least in lowest.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} is {value}, but must be {least} or more")
        for root in self.data_roots:
            if not root.is_dir():
                raise InputError(f"the data root {str(root)!r} is not a folder. Give one that holds <org>/<name>.")
        if self.suite in ("", ".", "..") or set(self.suite) & set("/\\\0"):
            raise InputError(f"the suite {self.suite!r} must be a plain folder name, such as 'v1'")

    @property
    def uses_ray(self) -> bool:
        return bool(self.workers or self.ray_address)

    @property
    def suite_path(self) -> Path:
        return Path(self.output_path).expanduser() / "runs" / self.suite

    @property
    def data_roots(self) -> list[Path]:
        given = self.data_root or os.environ.get("HOLIEVAL_DATA_ROOT", "")
        return [Path(root).expanduser() for root in given.split(os.pathsep) if root]

    @property
    def cache_path(self) -> Path:
        if given := self.cache_dir or os.environ.get("HOLIEVAL_CACHE_DIR"):
            return Path(given).expanduser()
        from platformdirs import user_cache_path

        return user_cache_path("holieval")
