"""Compiles the Triton kernels for a GPU that need not be there, and checks that they fit its on-chip memory.

    python checks/triton_compiles.py 86 90

The arguments are compute capabilities. Triton's interpreter, which the tests use, accepts more than its compiler.
"""

import os
import sys
from types import SimpleNamespace
from unittest.mock import patch

os.environ.pop("TRITON_INTERPRET", None)

import torch
import transformers
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from holieval.engine import triton_attention
from holieval.engine.network import Network
from holieval.engine.paths import TriePath
from holieval.engine.work import GenerationJob, Limits, collect

CHIP_BYTES = {80: 166_912, 86: 101_376, 89: 101_376, 90: 232_448, 100: 232_448, 120: 101_376}
MODELS = [
    ("llama", torch.bfloat16, 128, {}),
    ("llama", torch.float32, 128, {}),
    ("gemma2", torch.float16, 256, {"_attn_implementation": "eager"}),  # it caps its attention logits
    ("gpt_oss", torch.bfloat16, 64, {"num_local_experts": 4}),  # it has attention sinks
]
SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "vocab_size": 100, "pad_token_id": None}
LIMITS = Limits(512, 128, 2**20, 32, 2**30, least_saving=8, fixed_shapes=True, triton=True)


def largest_need(capability: int) -> int:
    """The most on-chip memory that a kernel takes, of those that generating with each of the models launches."""
    target, needs, run = GPUTarget("cuda", capability, 32), [], JITFunction.run

    def only_compile(kernel: JITFunction, *arguments: object, **options: object) -> None:
        needs.append(run(kernel, *arguments, **options | {"warmup": True}).metadata.shared)

    stand_in = {"get_current_device": lambda: capability, "get_current_stream": lambda _: 0}
    driver.set_active(SimpleNamespace(get_current_target=lambda: target, **stand_in))
    chip_bytes = patch.object(triton_attention, "_chip_bytes", lambda _: CHIP_BYTES[capability])
    with patch.object(JITFunction, "run", only_compile), chip_bytes:
        for kind, dtype, size, settings in MODELS:
            heads = {"head_dim": size, "num_attention_heads": 8, "num_key_value_heads": 2}
            config = transformers.AutoConfig.for_model(kind, **SIZES, **heads, **settings)
            network = Network(transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval())
            network.token_bytes = 1
            # No kernel runs, so the logits would be whatever lay in memory, and NaN would end a reply.
            with patch.object(network.head, "logits", lambda hidden: torch.zeros(len(hidden), 100)):
                collect(TriePath(network).generate([GenerationJob([*range(40), n], 2) for n in range(2)], LIMITS))
    return max(needs)


if __name__ == "__main__":
    for capability in map(int, sys.argv[1:]):
        need, room = largest_need(capability), CHIP_BYTES[capability]
        print(f"Compute capability {capability}: the kernels take {need:,} of {room:,} bytes.")
        if need > room:
            sys.exit(1)
