import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.mqtt.broker import Access, Broker


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("localhost", "mqtt://localhost:1883"),
        (" MQTTS://localhost/ ", "mqtts://localhost:8883"),
        ("ws://ml:secret@[::1]:9001/mqtt?token=secret", "ws://[::1]:9001"),
    ],
)
def test_an_address_is_shown_without_its_secrets(url, shown):
    assert str(Broker(url)) == shown


@pytest.mark.parametrize(
    "url",
    ["http://ml:secret@localhost", "mqtt://ml:secret", "mqtt://ml:1/secret@localhost", "", "-"],
)
def test_a_bad_address_is_not_quoted(url):
    with pytest.raises(InputError) as refusal:
        Broker(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("role", ["ca_file", "cert_file"])
def test_an_unreadable_certificate_is_named(tmp_path, role):
    (file := tmp_path / "wrong.pem").write_text("no certificate")
    with pytest.raises(InputError, match=r"cannot read a PEM certificate from .*wrong\.pem"):
        Broker("mqtts://localhost", Access(**{role: file}))
