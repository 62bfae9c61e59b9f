"""Watches what this process takes from its machine, and shares that among the requests that it computes.

A model in this process has these:

- `total_prompt_tokens`, `total_output_tokens`: a shared prefix counts in each request, though it is computed once;
  scored tokens are prompt tokens.
- `compute_seconds`: the run's share of the time spent computing, without loading the weights.
- `requests_per_second`, `prompt_tokens_per_second`, `output_tokens_per_second`: each over all of `compute_seconds`.
- `cpu_cores_busy`: the process's processor time for each second; the bar shows 2 as 200%.
- `peak_host_memory_bytes`: the process's resident memory, sampled ten times a second, loading included.
- `peak_gpu_memory_bytes`: what torch has reserved, over all GPUs.
- `gpu_utilization`: the share of the time in which a kernel ran.
- `energy_kwh`: if all of it came from counters.
- `estimated_energy_kwh`: in its place, if the processor's part is a guess.
- `estimated_co2_kg`: the energy times `--carbon-intensity`, in grams for a kWh; the default, 475, is about the world's
  mean.

Runs that are computed together divide these. Each request is charged its share of the passes that it was in, and the
energy and processor time that fall to those seconds. The charge is saved with the result, so a resumed or rescored run
keeps its whole figure. A request that two runs both make counts in both. The peaks are the process's, so they cover all
the runs that are computed together; run a benchmark alone to learn its own.

Energy is that of the processor packages and the GPUs. Memory, storage and cooling are not in it.

- For processors, the source is RAPL in `/sys/class/powercap`, usually readable only by root, times this process's share
  of the machine's processor time. Without it, the estimate is 4 W for each busy thread.
- For GPUs on which the process holds memory, the source is NVML (`pip install nvidia-ml-py`); other processes on the
  same GPU are included. Without it, the energy is null.

The RAPL and NVML readers are tested only against simulated counters, never on hardware that has them.

An endpoint gets none of these figures, even on the same machine. Nor does your own `Client`, unless it sets `in_process
= True`; it should then give each result a `request_time`, and load its weights when given no requests.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from holieval.clients.budget import counted
from holieval.clients.client import Client
from holieval.clients.meters import Gpus, Processors
from holieval.core.frozen import quick_replace
from holieval.core.reading import Reading
from holieval.core.request import Measures, Request, RequestResult

WORLD_CARBON_INTENSITY = 475.0
"""Grams of CO2 for a kWh: about the world's mean."""

_WATTS_PER_THREAD = 4.0  # a guess, for where no counter can be read
_POLL_SECONDS = 0.1
_SHORTEST_STRETCH = 0.05  # the counters move in steps, and reading them takes time
_COMPUTING = 1e-3  # a result that comes sooner belongs to the batch before it


class Monitor:
    """Measures this process's time, memory and energy, from a thread of its own."""

    def __init__(self, carbon_intensity: float | None = None) -> None:
        import psutil

        self._grams_per_joule = (WORLD_CARBON_INTENSITY if carbon_intensity is None else carbon_intensity) / 3.6e6
        self._process, self._processors, self._gpus = psutil.Process(), Processors(), Gpus()
        self._peak, self._clocks = 0, _clocks()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True, name="holieval-monitor")
        self._thread.start()

    @property
    def age(self) -> float:
        """Seconds since the last reading."""
        return time.perf_counter() - self._clocks[0]

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            with self._lock:
                self._peak = max(self._peak, self._process.memory_info().rss)
                self._processors.poll()
                self._gpus.poll()

    def read(self) -> Reading:
        """What was used since the last reading, with the peaks since the monitor began."""
        with self._lock:
            before, self._clocks = self._clocks, _clocks()
            self._peak = max(self._peak, self._process.memory_info().rss)
            of_packages, (busy, of_gpus) = self._processors.take(), self._gpus.take()
        seconds, ours, everyones = (now - then for now, then in zip(self._clocks, before, strict=True))
        if of_packages is None:
            of_cpu = ours * _WATTS_PER_THREAD
        else:  # the packages also ran other processes, which may have monitors of their own
            of_cpu = of_packages * (ours / everyones if everyones > ours else 1.0)
        # A GPU takes most of the energy, so an estimate without it would mislead.
        joules = None if of_gpus is None else of_cpu + of_gpus
        return Reading(
            seconds,
            ours,
            self._peak,
            self._gpus.peak_bytes or None,
            None if busy is None else busy * seconds,
            joules,
            None if joules is None else joules * self._grams_per_joule,
            is_estimate=of_packages is None,
        )

    def close(self) -> None:
        self._closed.set()
        self._thread.join()


def _clocks() -> tuple[float, float, float]:
    """Three clocks: the time, this process's processor time, and that of all processes."""
    import psutil

    times = psutil.cpu_times()
    return time.perf_counter(), time.process_time(), times.user + times.system + getattr(times, "nice", 0.0)


class MonitoredClient(Client):
    """Gives each result its share of the machine's time, memory and energy, by its `request_time`.

    The share is kept with the result, so it reaches every run that uses it, also after a resume or from a worker.
    """

    def __init__(self, client: Client, carbon_intensity: float | None = None) -> None:
        self.client, self._carbon_intensity = client, carbon_intensity

    def execute(self, requests: Sequence[Request]) -> Iterator[tuple[int, RequestResult]]:
        with closing(Monitor(self._carbon_intensity)) as monitor:
            yield from self.client.execute([])  # this loads the weights, which counts only towards the peaks
            monitor.read()
            stretch, asked = None, time.perf_counter()
            for index, result in self.client.execute(requests):
                answered = time.perf_counter()
                if result.success and result.request_time is not None:
                    if stretch is None or (answered - asked > _COMPUTING and monitor.age > _SHORTEST_STRETCH):
                        stretch = monitor.read()
                    used = counted(requests[index], result) or Measures()
                    reading = stretch.part(result.request_time, used.prompt_tokens, used.output_tokens)
                    result = quick_replace(result, reading=reading)
                yield index, result
                if time.perf_counter() - answered > _SHORTEST_STRETCH:  # the caller was at work, and not the model
                    monitor.read()
                asked = time.perf_counter()


class OneAtATime(Client):
    """Sends requests singly, so that none waits for another or shares a batch, and each one's time is its latency."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def execute(self, requests: Sequence[Request]) -> Iterator[tuple[int, RequestResult]]:
        from holieval.clients.endpoint.client import EndpointClient

        if isinstance(self.client, EndpointClient):  # one call keeps one connection open
            yield from self.client.execute(requests, singly=True)
            return
        yield from self.client.execute([])
        for index, request in enumerate(requests):
            started, start = time.time(), time.perf_counter()
            for _, result in self.client.execute([request]):
                if measures := result.measures or counted(request, result):
                    seconds = time.perf_counter() - start if result.request_time is None else result.request_time
                    result = replace(result, request_time=seconds, measures=replace(measures, started=started))
                yield index, result
