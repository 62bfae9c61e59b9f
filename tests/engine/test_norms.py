"""A fused norm gives the module's own numbers, and a norm that does anything else is left alone."""

import pytest
import torch
from tiny_models import build_model
from torch._subclasses import FakeTensorMode

from holieval.engine.norms import fused_norm


@pytest.mark.parametrize("family", ["llama", "olmo2", "gpt_oss"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@torch.inference_mode()
def test_it_rounds_as_the_model_does(family, dtype):
    norm = build_model(family).model.norm.to(dtype)
    norm.weight.normal_()
    x = torch.randn(1, 50, 32, dtype=dtype)
    assert torch.equal(fused_norm(norm)(x), norm(x))
    assert torch.equal(fused_norm(norm)(x.float()), norm(x.float()))


def test_a_norm_that_adds_one_to_its_weight_is_not_fused():
    class ShiftedRMSNorm(type(build_model().model.norm)):
        def forward(self, x):
            return super().forward(x) * (1 + 1 / self.weight)

    assert fused_norm(ShiftedRMSNorm(32)) is None
    assert fused_norm(build_model("gemma2").model.norm) is None


def test_it_keeps_half_precision_under_a_gpus_autocast(monkeypatch):
    """There torch's own norm gives float32, and the model's does not."""
    norm = build_model().model.norm
    fused = fused_norm(norm)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with FakeTensorMode(), torch.inference_mode(), torch.autocast("cuda", torch.float16):
        x = torch.ones(1, 4, 32, dtype=torch.float16, device="cuda")
        norm.weight = torch.nn.Parameter(x.new_ones(32))
        assert fused(x).dtype == norm(x).dtype == torch.float16
