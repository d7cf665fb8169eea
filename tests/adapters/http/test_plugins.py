"""Another package's adapter, found by its entry point and held to the gate."""

from decimal import Decimal

import pytest

from tests.support.provider import KEY, Raw

pytestmark = pytest.mark.slow

ADAPTER = """
from harness import Completion, HttpRequest

class Acme:
    def headers(self, key):
        return {"x-api-key": key}

    def request(self, prompt):
        return HttpRequest(path="/say", body={"words": prompt.text, "most": prompt.max_output_tokens})

    def read(self, reply):
        return Completion(text=reply["said"], input_tokens=reply.get("in"), output_tokens=reply.get("out"))
"""
TABLE = """
providers.acme = {{ api = "acme", base_url = "{url}" }}
prices."acme:big" = {{ input = 1, output = 10 }}
routes.review = {{ chain = ["acme:big"], max_output_tokens = 1000 }}
"""


@pytest.fixture
def ask(terminal, provider):
    """Installs the plugin, and gives a function that delegates one question with a scripted reply."""
    package = terminal.home / "site/acme-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[harness.adapters]\nacme = acme:Acme\n")
    (terminal.home / "site/acme.py").write_text(ADAPTER)
    terminal.environment |= {"PYTHONPATH": str(package.parent), "ACME_API_KEY": KEY}
    terminal.routes.write_text(TABLE.format(url=provider.url))

    def ask(reply, *options):
        provider.pages["/say"] = Raw(200, reply)
        return terminal.delegate("review", "Well?", *options)

    return ask


def test_a_plugin_is_sent_with_its_key_and_charged_at_the_tables_price(ask, terminal, provider):
    assert ask({"said": "Fine.", "in": 100, "out": 10}).json["text"] == "Fine."
    assert provider.others == [{"words": "Well?", "most": 1000}]
    assert provider.keys == {KEY}
    assert terminal.spent == Decimal("0.0002")


def test_a_plugin_cannot_pass_the_cap(ask, provider):
    assert ask({"said": "Fine."}, "--budget", "0.005").code == 3
    assert provider.others == []


@pytest.mark.parametrize(("reply", "code"), [({"said": "Fine."}, 0), ({"other": 1}, 4), ({"said": 7}, 4)])
def test_what_a_plugin_cannot_count_or_read_is_charged_in_full(ask, terminal, reply, code):
    assert ask(reply).code == code
    assert terminal.query("SELECT DISTINCT basis FROM attempts") == [("assumed",)]
    assert terminal.query("SELECT count(*) FROM attempts WHERE cost_nanos IS NOT reserved_nanos") == [(0,)]


def test_a_plugin_that_is_broken_or_misspelt_is_named(ask, terminal):
    (terminal.home / "site/acme.py").write_text("import absent_package")
    result = ask({})
    assert result.code == 2
    assert "the acme adapter, acme:Acme, cannot be loaded" in result.err
    terminal.routes.write_text(terminal.routes.read_text().replace('api = "acme"', 'api = "acne"'))
    assert "did you mean 'acme'" in ask({}).err


def test_a_plugin_cannot_put_its_key_in_the_ledger(ask, terminal, provider):
    leaking = ADAPTER.replace('"words": prompt.text', f'"key": "{KEY}"')
    (terminal.home / "site/acme.py").write_text(leaking)
    assert "only in a header" in ask({"said": "Fine."}).err
    assert provider.others == []
    assert KEY.encode() not in (terminal.ledger / "ledger.db").read_bytes()


def test_a_plugin_reads_a_reply_once_and_never_one_that_did_not_come(ask, terminal, provider, dead_url):
    flat = ADAPTER.replace('reply["said"]', 'reply.pop("said", ""), cost_usd="0.001"')
    (terminal.home / "site/acme.py").write_text(flat)
    assert ask({"said": "Fine."}).json["text"] == "Fine."
    terminal.environment["ACME_BASE_URL"] = dead_url
    assert ask({}).code == 4
    assert terminal.spent == Decimal("0.001")
