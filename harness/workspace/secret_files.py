"""The one rule for which files are secret, by name or by content. No role, step or export gets them."""

import re
from collections.abc import Mapping
from functools import cache

from wcmatch import fnmatch

from harness.keys import held_in

_DATA_EXTENSIONS = "json|yaml|yml|toml|ini|cfg|conf|xml|properties|csv|txt|db"
# These are extended globs: `@(a|b)` matches a or b, and `?(a)` matches a or nothing.
# fmt: off
_SECRET_NAME_PATTERNS = [
    # Environment variables
    ".env", ".env[._-]*", "*.env", "env.@(local|dev|prod|production)", ".envrc", ".flaskenv", ".dev.vars",
    ".Renviron",
    # Tools' logins, and shell histories
    "[._]netrc", ".authinfo", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg", ".boto",
    ".git-credentials", ".dockercfg", ".vault-token", ".terraformrc", ".*_history", "kubeconfig",
    "*.kubeconfig",
    # Private keys and key stores
    "id_@(rsa|dsa|ecdsa|ed25519)?([._-]*)", "*_@(rsa|ecdsa|ed25519)", "ssh_host_*_key",
    "*.key", "*.pem", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.keytab",
    # Cloud accounts
    "*.tfstate", "*.tfvars", "client_secret*.json", "service?([_-])account*.json", "kaggle.json",
    # Names that say so
    "*.secret", "*.secrets",
    f"?(*[._-])@(credentials|secrets|secret|api?([_-])key?(s))?(.@({_DATA_EXTENSIONS}))",
    f"@(credentials|secrets).*.@({_DATA_EXTENSIONS})",
    "?(*[._-])@(token|password|passwords).txt",
    "*@(api|openai|anthropic|openrouter|private|secret|access)[_-]key.txt",
]
# A file whose name ends in one of these is never secret by its name.
_HARMLESS_ENDINGS = (
    ".example", ".sample", ".template", ".dist", ".pub", "Makefile", "Dockerfile", "README", "BUILD",
    ".py", ".c", ".h", ".cpp", ".go", ".rs", ".java", ".js", ".ts", ".rb", ".md",
)
# fmt: on
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".secrets", ".password-store"}
_SECRET_PATH_ENDINGS = ("/.docker/config.json", "/gh/hosts.yml", "/.config/rclone/rclone.conf")
# A name with no extension, or with that of a data file. Such a file is secret in a folder named `secrets`.
_DATA_FILE_NAME = re.compile(rf"[^.]+(\.({_DATA_EXTENSIONS}))?")
_BACKUP_SUFFIX = re.compile(r"(~|\.(bak|backup|old|orig|save|copy))+$")

# Harmless files have these names too, such as an application's translations, so the content decides.
_POSSIBLE_LOGIN_NAMES = ("auth.json", "token.json", ".yarnrc.yml", ".yarnrc")
_LOGIN = re.compile(rb"(?i)(token|key|secret|auth|password|oauth)\"?\s*[:=]?\s*\"?[\w.+/=-]{16}")
_PUBLIC_PEM = re.compile(rb"-----BEGIN (CERTIFICATE|(RSA )?PUBLIC KEY)")

# Each starts with plain text, which Python finds many times faster than it tries alternatives.
_SECRET_CONTENTS = [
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
# A file with a zero byte this near its start is taken to be binary.
_BINARY_CHECK_BYTES = 8000


def why_secret(path: str, content: bytes, keys: Mapping[str, str] | None = None) -> str | None:
    """The reason that a file is secret, worded to follow its name in a message. None if it is not secret.

    `keys` are values that are known to be secret, by the name of their environment variable.
    """
    is_certificate = path.endswith(".pem") and _PUBLIC_PEM.search(content) is not None
    if has_secret_name(path) and not is_certificate:
        return "is named like a secret"
    _, _, basename = path.rpartition("/")
    if basename in _POSSIBLE_LOGIN_NAMES and _LOGIN.search(content):
        return "holds a login"
    if kind := _kind_of_secret_in(content, keys or {}):
        return f"holds {kind}"
    return None


def has_secret_name(path: str) -> bool:
    """Whether this path alone marks a file as secret. A backup counts as the file that it is a copy of."""
    *folders, basename = _BACKUP_SUFFIX.sub("", path).split("/")
    if basename.endswith(_HARMLESS_ENDINGS):
        return False
    if "secrets" in folders and _DATA_FILE_NAME.fullmatch(basename):
        return True
    return (
        _secret_names().match(basename)
        or not _SECRET_FOLDERS.isdisjoint(folders)
        or f"/{path}".endswith(_SECRET_PATH_ENDINGS)
    )


def _kind_of_secret_in(content: bytes, keys: Mapping[str, str]) -> str | None:
    """Name the first kind of secret that `content` holds. A binary file is searched only for `keys`."""
    if variable := held_in(content, keys):
        return f"the value of {variable}"
    if b"\0" in content[:_BINARY_CHECK_BYTES]:
        return None
    for kind, pattern in _SECRET_CONTENTS:
        if pattern.search(content):
            return kind
    return None


@cache
def _secret_names() -> "fnmatch.WcMatcher[str]":
    """Compile the patterns when they are first needed, since that is slow."""
    return fnmatch.compile(
        _SECRET_NAME_PATTERNS, flags=fnmatch.DOTMATCH | fnmatch.IGNORECASE | fnmatch.EXTMATCH
    )
