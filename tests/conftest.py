import itertools
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
if not shutil.which("nvidia-smi"):  # Triton reads this when it is imported, and then runs its kernels in NumPy
    os.environ.setdefault("TRITON_INTERPRET", "1")

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(os.environ.get("HOLIEVAL_SHARED") or Path(__file__).resolve().parents[2] / "shared")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder and cache, and its own registrations."""
    from holieval.adapters.adapter import ADAPTERS
    from holieval.clients.client import CLIENTS
    from holieval.metrics.metric import METRICS
    from holieval.perturbations.perturbation import PERTURBATIONS
    from holieval.scenarios.scenario import RUN_SPEC_FUNCTIONS, SCENARIOS

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLIEVAL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("HOLIEVAL_DATA_ROOT", raising=False)
    for registry in (ADAPTERS, CLIENTS, METRICS, PERTURBATIONS, RUN_SPEC_FUNCTIONS, SCENARIOS):
        registry.items()
        monkeypatch.setattr(registry, "_items", dict(registry._items))
        monkeypatch.setattr(registry, "_aliases", dict(registry._aliases))


@pytest.fixture(autouse=True)
def ticking(monkeypatch):
    """No two times in a manifest are equal, so no test passes just because it ran within one second."""
    seconds = itertools.count(1_800_000_000)
    monkeypatch.setattr("holieval.pipeline.job.now", lambda: datetime.fromtimestamp(next(seconds), UTC).isoformat())


@pytest.fixture(autouse=True)
def parity_mark_is_earned(request, monkeypatch):
    """A test that is marked `parity` must run one of the benchmarks that the mark names, under that protocol."""
    mark = request.node.get_closest_marker("parity")
    if mark is None:
        yield
        return
    from holieval.protocols.recipe import Recipe

    built, build = set(), Recipe.run_spec

    def record(recipe, scenario_spec, protocol, name):
        built.add((protocol, scenario_spec.class_name))
        return build(recipe, scenario_spec, protocol, name)

    monkeypatch.setattr(Recipe, "run_spec", record)
    yield
    protocol, *benchmarks = mark.args
    assert built & {(protocol, name) for name in benchmarks}, f"the test ran only {sorted(built)}"


@pytest.fixture
def sums(isolated):
    """Registers the small scenarios of report_runs.py."""
    import report_runs

    report_runs.register()


@pytest.fixture(scope="session")
def shared():
    """Real benchmark data and the other tools' recorded outputs. A test that uses it is marked `reference`."""
    assert SHARED.is_dir(), f"{SHARED} is missing; set HOLIEVAL_SHARED"
    return SHARED


@pytest.fixture(scope="session")
def hub(shared):
    return str(shared / "hub")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random Llama with its tokenizer."""
    from tiny_models import save_model

    return save_model(tmp_path_factory.mktemp("models") / "tiny", max_position_embeddings=1024)


@pytest.fixture
def cli(capsys):
    """Runs `holieval ...` in this process, and returns (exit status, stdout, stderr)."""
    from holieval.cli.main import main

    def run(*words):
        capsys.readouterr()
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("HOLIEVAL_NO_SKIPS"):
        report.outcome = "failed"
    return report
