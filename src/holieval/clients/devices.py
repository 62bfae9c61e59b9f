"""Which device a local model runs on."""

import os
import platform
import re
from pathlib import Path

from holieval.clients.memo import Memo
from holieval.core.garbage import importing_libraries
from holieval.errors import unknown
from holieval.store.provenance import package_version

_DEVICE = re.compile(r"auto|cpu|mps|(cuda|xpu)(:\d+)?")


def choose_device(given: str | int | None, memo: Memo) -> str:
    """The device that the user named, or else the best one here.

    The answer is remembered, because the default dtype follows it and a finished run must be recognised without torch.
    """
    if str(given).isdigit():
        return f"cuda:{given}"
    if given is not None and not _DEVICE.fullmatch(str(given)):
        raise unknown("device", given, ["auto", "cpu", "cuda", "cuda:0", "mps"])
    if given not in (None, "auto"):
        return str(given)
    torch_version = package_version("torch") or ""
    if torch_version.endswith("+cpu"):
        return "cpu"
    import psutil

    visible = [os.environ.get(f"{maker}_VISIBLE_DEVICES") for maker in ("CUDA", "HIP", "ROCR", "NVIDIA")]
    nodes = sorted(Path("/dev").glob("nvidia*"))
    return memo.get(
        ["device", platform.node(), int(psutil.boot_time() // 60), torch_version, visible, nodes], _ask_torch
    )


def _ask_torch() -> str:
    with importing_libraries():
        import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
