"""The sinks that take scores: through imitations of their libraries and, as `reference`, through the real ones."""

import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace as Stub

import pytest
import stand_ins

import holieval as he
from holieval.sinks.batch import Batch
from holieval.sinks.weights_and_biases import summary
from holieval.testing import MockClient


def test_keys_name_the_model_only_where_they_must(run):
    assert summary(Batch(run()).scores())["holieval/exam/acc"] == 0.75
    run("other", MockClient("no"))
    both = summary(Batch(he.load()).scores())
    assert [both[f"holieval/default/{name}/exam/acc"] for name in ("m", "other")] == [0.75, 0.25]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("", "needs GDRIVE"),
        ('{"private_key": "secret', "neither JSON"),
        ("secret" * 99, "neither JSON"),
        ("{}", "lacks"),
    ],
)
def test_a_bad_google_key_is_not_quoted(run, monkeypatch, value, message):
    monkeypatch.setattr("holieval.errors.find_spec", lambda _: True)
    monkeypatch.setenv("GDRIVE_SERVICE_ACCOUNT_JSON", value)
    with pytest.raises(he.InputError, match=message) as failure:
        run(gsheet="Results")
    assert "secret" not in str(failure.value)


class Gspread(stand_ins.Sheets):
    """The library, its client, the spreadsheet and the tab in one."""

    SpreadsheetNotFound, WorksheetNotFound = FileNotFoundError, KeyError

    def service_account_from_dict(self, account):
        return self

    def set_timeout(self, seconds): ...

    def list_spreadsheet_files(self):
        return self.answer("GET", "/drive/v3/files", {}, b"")[1]["files"]

    def open_by_key(self, key):
        if key != "book1":
            raise self.SpreadsheetNotFound
        return self

    def worksheet(self, title):
        self.title, self.rows = title, self.tabs[title]
        return self

    def add_worksheet(self, title, rows, columns):
        self.tabs[title] = []
        return self.worksheet(title)

    def get_all_values(self):
        return [list(map(str, row)) for row in self.rows] or [[]]

    def batch_update(self, changes, value_input_option):
        if not self.may_write:
            raise OSError("The caller does not have permission")
        for change in changes:
            self.put(self.title, int(change["range"][1:]), *change["values"], value_input_option)

    def append_rows(self, lines, value_input_option, **_):
        for line in lines:
            self.put(self.title, len(self.rows) + 1, line, value_input_option)


def sign_in(monkeypatch, key, token_uri):
    account = {"client_email": "robot@example.com", "private_key": key, "token_uri": token_uri}
    Path("key.json").write_text(json.dumps(account))
    monkeypatch.setenv("GDRIVE_SERVICE_ACCOUNT_JSON", json.dumps(account))


@pytest.fixture(params=["imitated_sheets", pytest.param("served_sheets", marks=pytest.mark.reference)])
def sheets(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def imitated_sheets(monkeypatch):
    monkeypatch.setitem(sys.modules, "gspread", own := Gspread())
    monkeypatch.setattr("holieval.errors.find_spec", lambda _: True)
    sign_in(monkeypatch, "unused", "unused")
    return own


@pytest.fixture
def served_sheets(monkeypatch):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa
    from requests.adapters import HTTPAdapter

    key = rsa.generate_private_key(65537, 2048)
    text = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()).decode()
    with stand_ins.Sheets() as server:
        send = HTTPAdapter.send

        def redirected(adapter, request, **options):
            request.url = re.sub(r"^https://[^/]+", server.url, request.url)
            return send(adapter, request, **options)

        monkeypatch.setattr(HTTPAdapter, "send", redirected)
        sign_in(monkeypatch, text, f"{server.url}/token")
        yield server


def test_a_sheet_has_one_row_for_each_result_and_keeps_the_users_cells(sheets, run, monkeypatch):
    run(suite="=1+1", gsheet='Our "results"')
    rows = sheets.tabs["holieval"]
    for row, remark in zip(rows, ["remark", "a", "b", "c"], strict=True):
        row.insert(1, remark)
    rows[1:] = rows[:0:-1]
    rows[1][rows[0].index("primary_score")] = "stale"
    monkeypatch.setenv("GDRIVE_SERVICE_ACCOUNT_JSON", "key.json")
    run(suite="=1+1", gsheet="https://docs.google.com/spreadsheets/d/book1/edit#gid=0")
    run(model=MockClient("no"), suite="=1+1", gsheet="book1")
    table = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    assert [row["primary_score"] for row in table] == [0.75] * 3 + [0.25] * 3
    assert [row["remark"] for row in table[:3]] == ["c", "b", "a"] and table[0]["task"] == "exam"
    assert {row["suite"] for row in table} == {"=1+1"} and sheets.tabs["Sheet1"] == []
    assert json.loads(table[0]["all_metrics"])["acc_macro"] == 0.75


def test_a_sheet_that_cannot_be_used(sheets, run):
    for target, message in (("Our results", "Did you mean"), ("https://docs.google.com/spreadsheets/d/x", "robot@")):
        with pytest.raises(he.InputError, match=message):
            run(gsheet=target)
    sheets.tabs["holieval"] = [["mine"]]
    with pytest.raises(he.InputError, match="no heading `id`"):
        run(gsheet="book1")
    sheets.tabs["holieval"], sheets.may_write = [["id"]], False
    with pytest.raises(he.InputError, match="does not have permission"):
        run(gsheet="book1")


def test_scores_take_the_route_that_wandbs_state_allows(run, monkeypatch):
    def send():
        run(wandb_run_path="lab/project/runs/abc")
        return [name for name, each in runs.items() if each.summary.pop("holieval/exam/acc", None) == 0.75]

    runs = {name: Stub(summary={}, project="project", id="abc") for name in ("remote", "offline", "active")}
    state = Stub(mode="online", has_key=True)
    library = Stub(run=Stub(project="project", id="other"), setup=lambda: Stub(settings=state), Settings=Stub)
    library.login, library.init = lambda prompt: state.has_key, lambda **_: nullcontext(runs["offline"])
    library.Api = lambda: Stub(run={"lab/project/abc": runs["remote"]}.__getitem__)
    monkeypatch.setitem(sys.modules, "wandb", library)
    monkeypatch.setattr("holieval.errors.find_spec", lambda _: True)
    assert send() == ["remote"]
    state.has_key = False
    for state.mode, message in (("online", "Set WANDB_API_KEY"), ("disabled", "W&B is disabled")):
        with pytest.raises(he.InputError, match=message):
            send()
    state.mode = "offline"
    assert send() == ["offline"]
    library.run = runs["active"]
    assert send() == ["active"]


@pytest.fixture
def wandb(own_accounts, monkeypatch):
    with stand_ins.WeightsAndBiases() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        import wandb

        yield wandb, server
        wandb.teardown()


@pytest.mark.reference
def test_wandb_offline(wandb, run, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setattr("sys.argv", ["holieval-run", "ftp://me:hunter2pass@host"])
    run(wandb_run_path="lab/project/runs/abc")
    [record] = Path("wandb").glob("offline-run-*/run-abc.wandb")
    assert re.search(rb"holieval/exam/acc.{1,4}0\.75", record.read_bytes(), re.DOTALL)
    assert not any(b"hunter2" in path.read_bytes() for path in Path("wandb").rglob("*") if path.is_file())
    with wandb[0].init(project="project", id="training") as training:
        run(wandb_run_path="lab/project/training")
        assert training.summary["holieval/exam/acc"] == 0.75


@pytest.mark.reference
def test_wandb_adds_to_the_summary_of_a_run(wandb, run, monkeypatch):
    with pytest.raises(he.InputError, match="Set WANDB_API_KEY"):
        run(wandb_run_path="lab/project/runs/abc")
    monkeypatch.setenv("WANDB_API_KEY", "a" * 40)
    run(wandb_run_path="https://wandb.ai/lab/project/runs/abc?nw=1")
    assert (wandb[1].summary["loss"], wandb[1].summary["holieval/exam/acc"]) == (2.5, 0.75)
    with pytest.raises(he.InputError, match="cannot be written to"):
        run(wandb_run_path="lab/project/runs/typo")
