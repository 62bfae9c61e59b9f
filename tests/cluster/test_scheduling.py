"""The driver's decisions, against an imitation of Ray in this process. test_workers.py has the real one."""

import sys
import threading
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace as Stub

import pytest

import holieval as he
from holieval import stages
from holieval.clients import meters
from holieval.clients.cluster import worker
from holieval.clients.cluster.session import Session
from holieval.core.settings import Settings
from holieval.testing import MockClient

QUIZ = "everyday_quiz:protocol=lm_eval"


class Death(BaseException):
    """Ends a worker."""


class RayError(Exception): ...


class Call:
    def __init__(self, method, arguments):
        self.method, self.arguments = method, arguments


class Actor:
    def __init__(self, own):
        self.start, self.execute = (
            Stub(remote=lambda *arguments, method=method: Call(method, arguments))
            for method in (own.start, own.execute)
        )


class Ray:
    """A call runs when its reply is fetched, the oldest first."""

    __spec__, exceptions = ModuleSpec("ray", None), Stub(RayError=RayError)

    def __init__(self):
        self.machines, self.address, self.stalls = [{"CPU": 4}], "the caller's", 0
        self.asked, self.alive, self.by_value = [], set(), []
        self.cloudpickle = Stub(dumps=self.put, register_pickle_by_value=self.by_value.append)
        self.cloudpickle.unregister_pickle_by_value = self.by_value.remove

    def is_initialized(self):
        return bool(self.address)

    def init(self, address, **_):
        if address == "nowhere":
            raise ConnectionError("no head")
        self.address = address

    def shutdown(self):
        self.address = None

    def nodes(self):
        return [{"Alive": True, "Resources": each} for each in self.machines]

    def cluster_resources(self):
        return {kind: sum(each.get(kind, 0) for each in self.machines) for kind in ("CPU", "GPU")}

    available_resources = cluster_resources

    def put(self, value):
        return value

    def remote(self, cls):
        def create(*arguments):
            self.alive.add(actor := Actor(cls(*arguments)))
            return actor

        return Stub(options=lambda **options: self.asked.append(options) or Stub(remote=create))

    def wait(self, calls, timeout):
        self.stalls -= 1
        return ([], calls) if self.stalls >= 0 else (calls[:1], calls[1:])

    def get(self, call):
        try:
            return call.method(*call.arguments)
        except Death:
            raise RayError("the actor died") from None

    def kill(self, actor):
        self.alive.remove(actor)


@pytest.fixture
def ray(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", own := Ray())
    monkeypatch.setattr(worker, "pickle", Stub(loads=own.put))
    monkeypatch.setattr(worker, "os", Stub(environ={}, chdir=lambda folder: None))
    monkeypatch.setattr(meters, "_held_bytes", dict)
    yield own
    assert not own.alive and not own.by_value


class Mortal(MockClient):
    def __init__(self, dies=lambda requests: False):
        super().__init__()
        self.dies = dies

    def execute(self, requests):
        if self.dies(requests):
            raise Death
        return super().execute(requests)


class Local(MockClient):
    in_process = True


def run(model, **options):
    return he.run(QUIZ, models=model, **{"workers": 2, "limit": 10, "disable_cache": True} | options)[0]


def logprobs(found):
    return [line["sum_logprobs"] for line in found.results()]


def test_each_result_returns_to_its_request_though_a_worker_is_lost(ray):
    alone, fates = run(MockClient(), workers=None, suite="alone"), iter([False, True])
    found = run(model := Mortal(lambda requests: next(fates, False)))
    assert logprobs(found) == logprobs(alone) and len(model.requests) == 40
    assert (found.manifest["client"]["workers_lost"], len(ray.asked), ray.address) == (1, 3, "the caller's")


def test_a_request_that_kills_workers_fails_alone(ray):
    poison = run(MockClient(), suite="before").results()[3]["prompt"]
    found = run(Mortal(lambda requests: any(request.context == poison for request in requests)))
    assert [line["prompt"] for line in found.results() if line["error"]] == [poison]
    assert (found.status, found["n_eval"]) == ("incomplete", 9) and "killed each worker" in found.error


def test_workers_that_keep_dying_end_the_run(ray):
    with pytest.raises(he.HolievalError, match="18 workers were lost with no result in between"):
        run(Mortal(lambda requests: True))


def deployed(on_a_worker):
    """A model whose copies, but for the driver's, have `on_a_worker()` for their weights."""
    built = []

    @he.register("copied")
    class Copied(MockClient):
        def __init__(self):
            super().__init__()
            self.weights = on_a_worker() if built else "ours"
            built.append(self)

        def fingerprint(self):
            return {"weights": self.weights}

    Path("prod_env").mkdir()
    Path("prod_env/model_deployments.yaml").write_text(
        "model_deployments: [{name: m, client_spec: {class_name: copied}}]"
    )
    return built


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    ("on_a_worker", "message"),
    [
        (lambda: "theirs", "its weights is theirs, not ours"),
        (raising(OSError("no such folder")), "on a worker: OSError: no such folder"),
        (raising(Death()), "10 workers were lost"),
    ],
)
def test_a_worker_that_cannot_build_the_same_model_computes_nothing(ray, on_a_worker, message):
    built = deployed(on_a_worker)
    with pytest.raises(he.HolievalError, match=message):
        run("m")
    assert not any(client.requests for client in built)


def test_the_driver_and_each_worker_build_the_model_once(ray):
    built = deployed(lambda: "ours")
    run("m")
    assert [bool(client.requests) for client in built] == [False, True, True]


def test_a_models_own_error_is_not_taken_for_a_lost_worker(ray):
    with pytest.raises(he.HolievalError, match="on a worker: the model failed: KeyError"):
        run(Mortal(raising(KeyError("layer"))))
    assert len(ray.asked) == 2


def test_what_cannot_go_to_workers(ray):
    with pytest.raises(he.InputError, match="Use --parallelism"):
        stages.open_model(stages.expand(QUIZ, models="m")[0], workers=2, base_url="http://127.0.0.1/v1/completions")
    ray.cloudpickle.dumps = raising(TypeError("cannot pickle a lock"))
    with pytest.raises(he.InputError, match=r"cannot be sent to the workers \(TypeError"):
        run(Mortal())


def test_a_cluster_is_joined_waited_for_and_left(ray, caplog):
    ray.address, ray.stalls = None, 1
    assert run(MockClient(), ray_address="head").status == "complete"
    assert "No worker has started" in caplog.text and ray.address is None
    with pytest.raises(he.HolievalError, match="cannot join the Ray cluster at 'nowhere'"):
        run(MockClient(), ray_address="nowhere", suite="other")


def test_workers_are_asked_for_by_the_room_that_there_is(ray, caplog):
    ray.machines = [{"CPU": 2}, {"CPU": 16, "GPU": 4}, {"CPU": 8, "GPU": 4}]
    assert [Session(Settings()).shares(gpus) for gpus in (2, 0.5)] == [(4, 4), (16, 1)] and not caplog.text
    assert Session(Settings(workers=12)).shares(0) == (12, 0.5) and "Add --gpus-per-worker 1" in caplog.text
    with pytest.raises(he.InputError, match="9 workers of 1 GPUs each do not fit the 8"):
        Session(Settings(workers=9)).shares(1)


@pytest.mark.parametrize(("gpus", "is_known"), [(1, True), (0.5, False)])
def test_the_energy_of_a_shared_gpu_is_not_counted_for_each_worker(ray, gpus, is_known):
    ray.machines = [{"CPU": 2, "GPU": 2}]
    found = run(Local(), gpus_per_worker=gpus)
    assert (found["estimated_co2_kg"] is not None) == is_known and found["compute_seconds"] > 0
    assert {options["num_gpus"] for options in ray.asked} == {gpus}


def test_a_local_model_is_free_on_workers_too_whatever_its_attributes_are_called(ray):
    model = Local()
    model.local = threading.local()
    assert [run(model, max_cost=0, workers=n, suite=str(n)).status for n in (None, 2)] == ["complete"] * 2
    with pytest.raises(he.InputError, match="the price of mock, which is unknown"):
        run(MockClient(), max_cost=1)


@pytest.mark.parametrize(("kind", "gpus", "dtype"), [("", 1, "bfloat16"), ("", 0, "float32"), ("vllm/", 1, "bfloat16")])
def test_the_default_dtype_is_that_of_the_workers_device(ray, monkeypatch, kind, gpus, dtype):
    monkeypatch.setattr("holieval.errors.find_spec", lambda name: True)
    Path("m").mkdir()
    Path("m/config.json").write_text('{"dtype": "bfloat16"}')
    Path("m/model.safetensors").touch()
    [spec] = stages.expand(QUIZ, models=f"{kind}m")
    assert stages.open_model(spec, workers=1, gpus_per_worker=gpus).fingerprint["dtype"] == dtype
