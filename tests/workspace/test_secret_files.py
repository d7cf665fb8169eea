"""Which files are secret. Each key here is made up, and is put together so that this file is not one."""

import pytest

from harness.workspace.secret_files import why_secret
from tests.support.files import PRIVATE_KEY

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
# fmt: off
SECRET_NAMES = [
    ".env", ".env.local", ".ENV", "prod.env", "deploy/.envrc", ".netrc", "_netrc", ".npmrc", ".pypirc",
    "id_rsa", "keys/id_ed25519", "id_rsa_work", "deploy_rsa", "server.key", "server.pem", "a.p12",
    "credentials.json", "credentials", "gcp-credentials.json", "secrets.yaml", "secrets.prod.yml",
    "client_secret_123.json", "service-account.json", "api_key.txt", ".git-credentials", ".pgpass",
    ".ssh/config", ".aws/credentials", ".kube/config", "secrets/db_password", "terraform.tfstate",
    "prod.env.bak", "prod.env~", ".netrc.old", ".docker/config.json", "token.txt", "openai_key.txt",
]
ORDINARY_NAMES = [
    ".env.example", "id_rsa.pub", "env.py", "environment.yml", "secrets.py", "secrets/vault.py",
    "credentials.go", "test_credentials.py", "tokenizer.json", "keys.py", "monkey.txt", "task.toml",
    "id_rsa.py", ".env.d.ts", "locales/en/auth.json", "cmd/secrets/Makefile", ".azure/pipelines.yml",
]
# fmt: on


@pytest.mark.parametrize("path", SECRET_NAMES)
def test_a_file_is_secret_by_its_name(path):
    assert why_secret(path, b"anything") == "is named like a secret"


@pytest.mark.parametrize("path", ORDINARY_NAMES)
def test_an_ordinary_name_is_not_secret(path):
    assert why_secret(path, b"anything") is None


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (PRIVATE_KEY.format(""), "a private key"),
        (PRIVATE_KEY.format("OPENSSH ").replace("\n", "\r\n"), "a private key"),
        ('{"private_key": "' + PRIVATE_KEY.format("RSA ").replace("\n", "\\n"), "a private key"),
        (CERTIFICATE + PRIVATE_KEY.format("EC "), "a private key"),
        ("KEY = 'sk-ant-" + "a1" * 20, "an API key"),
        ("sk-" + "a1" * 24, "an API key"),
        ("AKIA" + "A1" * 8, "an AWS key"),
        ("aws_secret_access_key = " + "a1" * 20, "an AWS key"),
        ("token: ghp_" + "a1" * 18, "an access token"),
        ("//host/:_authToken=" + "a1" * 18, "an access token"),
        ("machine host\n  login me\n  password hunter2", "a password"),
    ],
)
def test_a_file_is_secret_by_what_it_holds(content, kind):
    assert why_secret("notes.md", content.encode()) == f"holds {kind}"


@pytest.mark.parametrize(
    "content",
    [
        'header = "-----BEGIN RSA PRIVATE KEY-----\\n" + body',
        "pip install scikit-learn; task-" + "a1" * 20,
        "AKIAIOSFODNN7" + "EXAMPLE",
        "api_key = os.environ['OPENAI_API_KEY']",
        "The machine asks for a login and a password.",
    ],
)
def test_text_that_only_mentions_secrets_is_not_secret(content):
    assert why_secret("notes.md", content.encode()) is None


def test_a_file_that_may_hold_a_login_is_secret_if_it_does():
    assert why_secret("auth.json", b'{"access_token": "' + b"a1" * 10) == "holds a login"
    assert why_secret("auth.json", b'{"password": "Forgotten your password?"}') is None


def test_a_certificate_is_no_secret_unless_its_key_is_with_it():
    assert why_secret("ca.pem", CERTIFICATE.encode()) is None
    assert why_secret("ca.pem", (CERTIFICATE + PRIVATE_KEY.format("")).encode()) == "holds a private key"
