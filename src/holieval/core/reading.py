"""A measurement of the time, memory and energy that some computing used."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from holieval.core.frozen import quick_init

_AMOUNTS = ("seconds", "prompt_tokens", "output_tokens", "cpu_seconds", "gpu_seconds", "joules", "co2_grams")
_PEAKS = ("peak_host_bytes", "peak_gpu_bytes")


@quick_init
@dataclass(frozen=True, slots=True)
class Reading:
    """A measurement of the machine's use. What is not known, or does not apply, is None."""

    seconds: float
    cpu_seconds: float
    peak_host_bytes: int
    peak_gpu_bytes: int | None = None
    gpu_seconds: float | None = None
    """The time in which a kernel was running, as a mean over the GPUs in use."""
    joules: float | None = None
    co2_grams: float | None = None
    is_estimate: bool = False
    """Whether some of the energy was estimated rather than read from a counter."""
    prompt_tokens: int | None = None
    output_tokens: int | None = None

    def part(self, seconds: float, prompt_tokens: int | None = None, output_tokens: int | None = None) -> "Reading":
        """The share of this reading that belongs to `seconds` of its time."""
        share = seconds / self.seconds if self.seconds else 0.0

        def scaled(amount: float | None) -> float | None:
            return None if amount is None else amount * share

        return Reading(
            seconds,
            self.cpu_seconds * share,
            self.peak_host_bytes,
            self.peak_gpu_bytes,
            scaled(self.gpu_seconds),
            scaled(self.joules),
            scaled(self.co2_grams),
            self.is_estimate,
            prompt_tokens,
            output_tokens,
        )

    @staticmethod
    def merged(readings: "Iterable[Reading]") -> "Reading":
        """Several readings as one. Amounts add up, unless one is unknown, and a peak is the highest."""
        some = list(readings)
        fields: dict[str, Any] = {"is_estimate": any(reading.is_estimate for reading in some)}
        for name in _AMOUNTS:
            amounts = [getattr(reading, name) for reading in some]
            fields[name] = None if None in amounts else sum(amounts)
        for name in _PEAKS:
            fields[name] = max(filter(None, (getattr(reading, name) for reading in some)), default=None)
        return Reading(**fields)
