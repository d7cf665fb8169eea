"""The one rule for which files are secret. They reach no role, step or export."""

import re
from collections.abc import Mapping

from wcmatch import fnmatch

from harness.keys import held_in

_DATA = "json|yaml|yml|toml|ini|cfg|conf|xml|properties|csv|txt|db"
_NAMES = fnmatch.compile(
    [
        *(".env", ".env[._-]*", "*.env", "env.@(local|dev|prod|production)", ".envrc", ".flaskenv"),
        *(".dev.vars", ".Renviron", "*.secret", "*.secrets", "[._]netrc", ".authinfo", ".npmrc", ".pypirc"),
        *(".pgpass", ".my.cnf", ".htpasswd", ".s3cfg", ".boto", ".git-credentials", ".dockercfg"),
        *(".vault-token", ".terraformrc", ".*_history", "kubeconfig", "*.kubeconfig"),
        *("id_@(rsa|dsa|ecdsa|ed25519)?([._-]*)", "*_@(rsa|ecdsa|ed25519)", "ssh_host_*_key"),
        *("*.key", "*.pem", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.keytab"),
        *("*.tfstate", "*.tfvars", "client_secret*.json", "service?([_-])account*.json", "kaggle.json"),
        f"?(*[._-])@(credentials|secrets|secret|api?([_-])key?(s))?(.@({_DATA}))",
        f"@(credentials|secrets).*.@({_DATA})",
        "?(*[._-])@(token|password|passwords).txt",
        "*@(api|openai|anthropic|openrouter|private|secret|access)[_-]key.txt",
    ],
    flags=fnmatch.DOTMATCH | fnmatch.IGNORECASE | fnmatch.EXTMATCH,
)
_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".secrets", ".password-store"}
_PATHS = ("/.docker/config.json", "/gh/hosts.yml", "/.config/rclone/rclone.conf")
_BACKUP = re.compile(r"(~|\.(bak|backup|old|orig|save|copy))+$")
_NO_SECRET_SUFFIXES = (
    *(".example", ".sample", ".template", ".dist", ".pub", "Makefile", "Dockerfile", "README", "BUILD"),
    *(".py", ".c", ".h", ".cpp", ".go", ".rs", ".java", ".js", ".ts", ".rb", ".md"),
)
# Other files have these names too, such as an application's texts.
_MAY_HOLD_A_LOGIN = ("auth.json", "token.json", ".yarnrc.yml", ".yarnrc")
_LOGIN = re.compile(rb"(?i)(token|key|secret|auth|password|oauth)\"?\s*[:=]?\s*\"?[\w.+/=-]{16}")
_PUBLIC_PEM = re.compile(rb"-----BEGIN (CERTIFICATE|(RSA )?PUBLIC KEY)")

# Each starts with plain text, which Python finds many times faster than it tries alternatives.
_CONTENTS = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("a private key", rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+[\w+/]{4}"),
        ("a private key", rb"PuTTY-User-Key-File-\d: \w"),
        ("a private key", rb"AGE-SECRET-KEY-1\w{50}"),
        ("an API key", rb"sk-(?<![\w-]sk-)(?:(?:ant|or|proj|svcacct)-[\w-]{24}|[A-Za-z0-9]{32})"),
        ("an API key", rb"AIza[\w-]{35}"),
        ("an API key", rb"k_live_[A-Za-z0-9]{24}"),
        ("an AWS key", rb"AKIA(?!\w{9}EXAMPLE)[A-Z0-9]{16}\b"),
        ("an AWS key", rb"secret_access_key\W{1,6}(?![\w/+]*EXAMPLE)[A-Za-z0-9/+]{40}"),
        ("an AWS key", rb"SECRET_ACCESS_KEY\W{1,6}(?![\w/+]*EXAMPLE)[A-Za-z0-9/+]{40}"),
        ("an access token", rb"gh[pousr]_[A-Za-z0-9]{36}"),
        ("an access token", rb"github_pat_\w{40}"),
        ("an access token", rb"glpat-[\w-]{20}"),
        ("an access token", rb"xox[abprs]-\d+-[\w-]{10}"),
        ("an access token", rb"hf_[A-Za-z]{34}\b"),
        ("an access token", rb"npm_[A-Za-z0-9]{36}"),
        ("an access token", rb"pypi-AgE[\w-]{50}"),
        ("an access token", rb":_authToken=[\w-]{16}"),
        ("a password", rb"machine(?<![^\n]machine)\s+\S+\s+login\s+\S+\s+password\s+\S"),
    )
]
_BYTES_THAT_SHOW_A_BINARY = 8000


def has_secret_name(path: str) -> bool:
    """Whether a file at this path is secret, whatever it holds."""
    *folders, name = _BACKUP.sub("", path).split("/")
    if name.endswith(_NO_SECRET_SUFFIXES):
        return False
    if "secrets" in folders and re.fullmatch(rf"[^.]+(\.({_DATA}))?", name):
        return True
    return _NAMES.match(name) or not _FOLDERS.isdisjoint(folders) or f"/{path}".endswith(_PATHS)


def secret_in(content: bytes, keys: Mapping[str, str] | None = None) -> str | None:
    """The kind of secret that `content` holds, if any. `keys` are values known to be secret, by variable."""
    if variable := held_in(content, keys or {}):
        return f"the value of {variable}"
    if b"\0" in content[:_BYTES_THAT_SHOW_A_BINARY]:
        return None
    return next((kind for kind, pattern in _CONTENTS if pattern.search(content)), None)


def why_secret(path: str, content: bytes, keys: Mapping[str, str] | None = None) -> str | None:
    """The reason that a file is secret, to follow its name in a message. None if it is not."""
    is_certificate = path.endswith(".pem") and _PUBLIC_PEM.search(content)
    if has_secret_name(path) and not is_certificate:
        return "is named like a secret"
    if path.rpartition("/")[2] in _MAY_HOLD_A_LOGIN and _LOGIN.search(content):
        return "holds a login"
    kind = secret_in(content, keys)
    return f"holds {kind}" if kind else None
