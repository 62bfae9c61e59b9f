"""Code that was written for HELM: its layout in files, its metadata and its helpers."""

import gzip
import io
import logging
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pyarrow
import pytest

import holieval as he
from holieval import helm, stages
from holieval.protocols import helm as builders
from holieval.testing import MockClient

SCENARIO = """
from holieval.helm import Instance, Scenario

class Tickets(Scenario):
    def get_instances(self, output_path):
        return [Instance.answer("It smokes.", "A")]
"""
SPECS = """
from holieval.helm import *

@run_spec_function("tickets")
def tickets():
    prompts = get_generation_adapter_spec(max_train_instances=0)
    return RunSpec("tickets", ScenarioSpec("{}"), prompts, get_exact_match_metric_specs())
"""


@pytest.fixture
def project(monkeypatch):
    """Writes a plug-in, and a scenario's file beside it."""
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])

    def write(scenario=SCENARIO, class_name="ticket_scenario.Tickets", opening=""):
        Path("lab").mkdir()
        Path("lab/ticket_scenario.py").write_text(scenario)
        Path("lab/ticket_specs.py").write_text(opening + SPECS.format(class_name))

    yield write
    for name in ("lab", "lab.ticket_scenario", "ticket_scenario", "ticket_specs"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("plugin", "class_name"),
    [("lab/ticket_specs.py", "ticket_scenario.Tickets"), ("lab.ticket_specs", "lab.ticket_scenario.Tickets")],
)
def test_a_scenario_beside_its_run_spec_function(project, plugin, class_name):
    project(class_name=class_name)
    assert he.run("tickets", models=MockClient(" A"), plugins=[plugin])[0].score == 1


@pytest.mark.parametrize(
    ("files", "parts"),
    [
        ({"scenario": "\nimport absent_package"}, ["ticket_scenario.py, line 2)", "No module named 'absent_package'"]),
        ({"scenario": "import json\n\njson.loads('{')"}, ["ticket_scenario.py, line 3): JSONDecodeError"]),
        ({"scenario": "\n\ndef ("}, ["ticket_scenario.py, line 3): SyntaxError"]),
        ({"scenario": "1 / 0", "opening": "import ticket_scenario"}, ["plug-in", "ticket_scenario.py, line 1)"]),
        ({"scenario": "from holieval.helm import shell"}, ["line 1)", "'shell'", "Porting from HELM"]),
        ({"opening": "from helm.common.general import shell"}, ["(line 1)", "Porting from HELM"]),
        ({"class_name": "helm.benchmark.scenarios.Tickets"}, ["unknown scenario", "Porting from HELM"]),
        ({"class_name": "ticket_scenari.Tickets"}, ["unknown scenario", "No module ticket_scenari is installed"]),
        ({"class_name": "ticket_scenario.Ticket"}, ["The module ticket_scenario has no Ticket."]),
    ],
)
def test_what_cannot_be_imported_is_named_with_its_place(project, cli, monkeypatch, files, parts):
    monkeypatch.setitem(sys.modules, "helm", None)  # wherever HELM is installed too
    project(**files)
    status, _, message = cli("run", "--plugins", "lab/ticket_specs.py", "-r", "tickets:model=mock")
    assert status == 2 and all(part in message for part in parts), message
    assert ("Porting" in message) == ("Porting from HELM" in parts)


def port(main_metric, method=helm.ADAPT_GENERATION, **fields):
    @he.register("ticket_data")
    class Tickets(helm.Scenario):
        def get_instances(self, output_path):
            return [helm.Instance.choice("It smokes.", ["Hardware", "Sales"], 0)]

        def get_metadata(self):
            if isinstance(main_metric, Exception):
                raise main_metric
            return helm.ScenarioMetadata("tickets", main_metric, "test", taxonomy=helm.TaxonomyInfo(task="routing"))

    @helm.run_spec_function("tickets")
    def tickets():
        prompts = helm.AdapterSpec(method, max_train_instances=0, num_outputs=1, temperature=0)
        metrics = helm.get_exact_match_metric_specs()
        metrics += helm.get_classification_metric_specs() * (main_metric == "classification_micro_f1")
        return helm.RunSpec("tickets", helm.ScenarioSpec("ticket_data"), prompts, metrics, **fields)


@pytest.mark.parametrize(
    ("main_metric", "fields", "primary", "score", "is_warned"),
    [
        ("quasi_exact_match", {}, "quasi_exact_match", 1, False),
        ("classification_micro_f1", {}, "classification_micro_f1", 1, False),
        ("quasi_exact_match", {"primary_metric": "exact_match"}, "exact_match", 0, False),
        ("f1_score", {}, "exact_match", 0, True),
        ("unknown", {}, "exact_match", 0, False),
        (NotImplementedError(), {}, "exact_match", 0, False),
    ],
)
def test_the_metadata_names_the_headline(caplog, main_metric, fields, primary, score, is_warned):
    port(main_metric, **fields)
    [run] = he.run("tickets", models=MockClient(" hardware."))
    assert (run["primary_metric"], run.score, "main metric" in caplog.text) == (primary, score, is_warned)


def test_scored_choices_have_no_quasi_match():
    port("quasi_exact_match", separate := helm.ADAPT_MULTIPLE_CHOICE_SEPARATE_ORIGINAL)
    assert he.run("tickets", models="mock")[0]["primary_metric"] == "exact_match"
    port("quasi_exact_match")
    assert he.run(f"tickets:method={separate}", models="mock")[0]["primary_metric"] == "exact_match"


def test_metadata_that_fails():
    port(KeyError("telecom"))
    with pytest.raises(he.InputError, match="get_metadata failed: KeyError: 'telecom'"):
        stages.expand("tickets", models="mock")


def test_the_builders():
    """checks/helm_builders.py compares every field with HELM's."""
    assert {name for name in vars(builders) if name.startswith("get_")} <= set(helm.__all__)
    reasoned = helm.get_multiple_choice_joint_chain_of_thought_adapter_spec("Think.", "Q", "A", max_tokens=9)
    assert reasoned.method == "multiple_choice_joint_chain_of_thought"
    assert (reasoned.instructions, reasoned.input_prefix, reasoned.max_tokens) == ("Think.\n", "Q: ", 9)
    shown = helm.get_few_shot_instruct_adapter_spec(max_train_instances=2)
    assert (shown.max_train_instances, shown.input_suffix, shown.output_suffix, shown.max_tokens) == (2, "\n", "", 512)
    with pytest.raises(he.InputError, match="unknown separate method"):
        helm.get_multiple_choice_separate_adapter_spec(helm.ADAPT_MULTIPLE_CHOICE_JOINT)


def test_the_small_helpers(caplog):
    with pytest.raises(he.InputError, match="needs the file a/b"):
        helm.check_file_exists("a/b")
    for _ in range(2):
        helm.ensure_directory_exists("a/b")
    helm.check_file_exists("a/b")
    with caplog.at_level(logging.INFO, "holieval"):
        helm.hlog("50% read"), helm.hwarn(3)
    assert [(each.levelname, each.message) for each in caplog.records] == [("INFO", "50% read"), ("WARNING", "3")]


@pytest.fixture
def url():
    """Serves the folder `site` on this machine."""
    Path("site").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path("site").absolute())) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_tar(name, *files, links=()):
    with tarfile.open(f"site/{name}", "w:gz") as tar:
        for file in files:
            member = tarfile.TarInfo(file)
            member.size = 4
            tar.addfile(member, io.BytesIO(b"rows"))
        for link, target in links:
            member = tarfile.TarInfo(link)
            member.type, member.linkname = tarfile.SYMTYPE, target
            tar.addfile(member)


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_a_file_is_downloaded_once_and_decompressed(url):
    packed = {"a": b"rows", "b.gz": gzip.compress(b"rows"), "c.zst": pyarrow.compress(b"rows", "zstd", asbytes=True)}
    for name, content in packed.items():
        Path("site", name).write_bytes(content)
        helm.ensure_file_downloaded(f"{url}/{name}", f"data/{name[0]}")
    helm.ensure_file_downloaded(Path("site/a").absolute().as_uri(), "data/d")
    helm.ensure_file_downloaded(f"{url}/absent", "data/a")
    assert [Path("data", name).read_bytes() for name in files_in("data")] == [b"rows"] * 4
    helm.ensure_file_downloaded(f"{url}/b.gz", "data/b.gz")
    assert Path("data/b.gz").read_bytes() == packed["b.gz"]


def test_an_archives_only_entry_becomes_the_target(url):
    write_tar("one.tar.gz", "v1/train", "v1/test", links=[("v1/dev", "test")])
    write_tar("lone", "train")
    with zipfile.ZipFile("site/two.zip", "w") as packed:
        packed.writestr("train", "rows"), packed.writestr("../../test", "rows")
    helm.ensure_file_downloaded(f"{url}/one.tar.gz", "data/one", unpack=True)
    helm.ensure_file_downloaded(f"{url}/lone", "data/lone", unpack=True, unpack_type="untar")
    helm.ensure_file_downloaded(f"{url}/two.zip", "data/two", unpack=True)
    assert files_in("data") == ["lone", "one/dev", "one/test", "one/train", "two/test", "two/train"]


@pytest.mark.parametrize(
    ("files", "links"), [(["ok", "../../out"], []), (["ok"], [("up", "../..")]), (["v1/ok"], [("v1/up", "../other")])]
)
def test_an_archive_that_reaches_outside_is_refused(url, files, links):
    write_tar("bad.tgz", *files, links=links)
    with pytest.raises(he.InputError, match=r"(outside the destination|leads out).*Put what it unpacks to at data/x"):
        helm.ensure_file_downloaded(f"{url}/bad.tgz", "data/x", unpack=True)
    assert not list(Path("data").iterdir())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("absent", {}, "404.*Put the file at x"),
        ("page.zip", {"unpack": True}, "neither a tar file nor a zip file"),
        ("page.zip", {"downloader_executable": "gdown"}, "Google Drive"),
    ],
)
def test_a_failed_download_leaves_nothing(url, name, options, message):
    Path("site/page.zip").write_text("<html>")
    with pytest.raises(he.InputError, match=message):
        helm.ensure_file_downloaded(f"{url}/{name}", "x", **options)
    assert not Path("x").exists()
