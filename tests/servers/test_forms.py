import textwrap

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from django.db import connection

from servers.forms import MaintenanceWindowForm, ServerForm
from servers.keys import load_private_key
from tests.support.sshd import make_key

pytestmark = pytest.mark.django_db

SSH = {"name": "db1", "type": "ssh", "host": "db1.example.com", "user": "batch"}
SMTP = {"name": "mail", "type": "smtp", "host": "mail.example.com", "sender": "a@example.com"}
APP = {"name": "shop", "type": "app", "url": "https://shop.example.com/dueline/", "token": "t0k"}
FTP = {"name": "bank", "type": "ftp", "host": "ftp.example.com"}


def save(data, instance=None):
    form = ServerForm(data, instance=instance)
    assert form.errors == {}
    return form.save()


def pkcs8(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


@pytest.mark.parametrize(
    ("data", "port"),
    [
        (SSH | {"password": "x"}, 22),
        (FTP, 21),
        (FTP | {"type": "ftps", "host": "[::1]"}, 21),
        (SMTP, 587),
        (SMTP | {"security": "tls", "sender": "Night batch <a@example.com>"}, 465),
        (SMTP | {"security": "none"}, 25),
        (APP | {"port": "22"}, 0),
    ],
)
def test_each_type_has_its_port(data, port):
    assert save(data).port == port


@pytest.mark.parametrize(
    ("data", "field", "message"),
    [
        (SSH, "password", "a password, a private key or both"),
        (SSH | {"password": "x", "user": ""}, "user", "required"),
        (SSH | {"password": "x", "host_key": "SHA256:abc"}, "host_key", "ssh-keyscan"),
        (SSH | {"password": "x", "host_key": "ssh-ed25519 AAAAC3"}, "host_key", "damaged"),
        (FTP | {"host": ""}, "host", "required"),
        (FTP | {"host": "ftp://example.com"}, "host", "no scheme"),
        (FTP | {"host": "example.com:21"}, "host", "no scheme"),
        (FTP | {"port": "70000"}, "port", "65535"),
        (FTP | {"user": "a\r\nDELE x"}, "user", "one line"),
        (FTP | {"password": "x"}, "user", "needs a user"),
        (FTP | {"encoding": "utf-16"}, "encoding", "latin-1"),
        (FTP | {"encoding": "klingon"}, "encoding", "latin-1"),
        (FTP | {"type": "gopher"}, "type", "valid choice"),
        (SMTP | {"sender": "a@example.com\nBcc: b@example.com"}, "sender", "valid email"),
        (SMTP | {"certificate": "née"}, "certificate", "PEM"),
        (APP | {"url": "shop.example.com"}, "url", "https://"),
        (APP | {"url": "https://me:secret@shop.example.com"}, "url", "no user or password"),
        (APP | {"token": ""}, "token", "required"),
    ],
)
def test_bad_input_gets_one_message_at_its_field(data, field, message):
    errors = ServerForm(data).errors
    assert list(errors) == [field]
    assert message in errors[field][0]


def test_unusable_keys_get_a_precise_message(tmp_path):
    locked = make_key(tmp_path / "key", "-t", "ed25519", "-a", "1", passphrase="right")
    plain = make_key(tmp_path / "plain")
    for key, passphrase, field, message in [
        (locked, "", "passphrase", "give its passphrase"),
        (locked, "wrong", "passphrase", "does not open"),
        ((tmp_path / "key.pub").read_text(), "", "private_key", "a public key"),
        (plain[:150] + plain[-40:], "", "private_key", "damaged"),
        (plain[:150], "", "private_key", "damaged"),
        ("~/.ssh/id_rsa", "", "private_key", "whole content"),
        ("PuTTY-User-Key-File-3: ssh-ed25519", "", "private_key", "PuTTYgen"),
        (pkcs8(ec.generate_private_key(ec.SECP256K1())), "", "private_key", "not supported"),
    ]:
        errors = ServerForm(SSH | {"private_key": key, "passphrase": passphrase}).errors
        assert message in errors[field][0]


@pytest.mark.filterwarnings("ignore:.*DSA")
@pytest.mark.parametrize("form", ["PKCS8", "TraditionalOpenSSL", "OpenSSH"])
def test_a_dsa_key_is_refused_by_name(form):
    from cryptography.hazmat.primitives.asymmetric import dsa

    key = dsa.generate_private_key(1024).private_bytes(
        serialization.Encoding.PEM,
        getattr(serialization.PrivateFormat, form),
        serialization.NoEncryption(),
    )
    assert "DSA keys" in ServerForm(SSH | {"private_key": key.decode()}).errors["private_key"][0]


def test_a_key_reads_the_same_however_it_was_pasted():
    key = ed25519.Ed25519PrivateKey.generate()
    text = pkcs8(key)
    for pasted in [textwrap.indent(text, "  "), text.replace("\n", "\\n"), f"\ufeff{text.strip()}"]:
        assert load_private_key(pasted, "needless").public_key() == key.public_key()


def test_a_host_key_may_be_a_line_of_known_hosts(tmp_path):
    make_key(tmp_path / "key")
    key = (tmp_path / "key.pub").read_text().strip()
    line = f"# db1:22 SSH-2.0-OpenSSH\r\n[db1]:22 {key} root@db1\r\n"
    assert save(SSH | {"password": "x", "host_key": line}).host_key == key


def test_secrets_are_stored_encrypted_and_never_rendered(tmp_path):
    data = SSH | {"password": " hunter2 ", "private_key": make_key(tmp_path / "key")}
    server = save(data)
    with connection.cursor() as cursor:
        cursor.execute("SELECT password, private_key FROM servers_server")
        row = str(cursor.fetchone())
    assert server.password == " hunter2 "
    for text in (row, str(ServerForm(instance=server)), str(ServerForm(data, instance=server))):
        assert "hunter2" not in text
        assert "PRIVATE KEY" not in text


def test_a_blank_secret_keeps_the_stored_one_unless_it_is_to_be_forgotten():
    data = FTP | {"user": "acme"}
    server = save(data | {"password": "hunter2"})
    assert save(data | {"name": "new", "host": "FTP.example.com"}, server).password == "hunter2"
    assert save(data | {"forget_secrets": "on"}, server).password == ""


@pytest.mark.parametrize("change", [{"host": "elsewhere"}, {"port": 2222}, {"type": "ftp"}])
def test_a_stored_secret_does_not_follow_a_new_address(change):
    server = save(SSH | {"password": "hunter2"})
    assert "Enter it again" in ServerForm(SSH | change, instance=server).errors["password"][0]


def test_a_token_does_not_follow_a_new_url():
    form = ServerForm(
        APP | {"url": "https://elsewhere.example.com", "token": ""}, instance=save(APP)
    )
    assert "Enter it again" in form.errors["token"][0]


def test_a_new_secret_for_a_new_address_replaces_all_stored_ones(tmp_path):
    server = save(SSH | {"private_key": make_key(tmp_path / "key")})
    assert save(SSH | {"host": "elsewhere", "password": "new"}, server).private_key == ""


def test_a_maintenance_window_ends_after_its_start():
    start = {"starts_at": "2027-01-09 04:00"}
    assert MaintenanceWindowForm(start | {"ends_at": "2027-01-09 05:00"}).is_valid()
    assert "after" in MaintenanceWindowForm(start | {"ends_at": "2027-01-09"}).errors["ends_at"][0]
