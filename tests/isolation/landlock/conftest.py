import subprocess

import pytest

from tests.isolation.landlock.helpers import OUR_ACCOUNT, Machine


def allows_namespaces():
    return subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode == 0


@pytest.fixture(params=["root-allowed", "root-blocked", "user-allowed", "user-blocked"])
def machine(request, terminal, provider):
    account, namespaces = request.param.split("-")
    needs_namespaces = namespaces == "allowed" or account != OUR_ACCOUNT
    if needs_namespaces and not allows_namespaces():
        pytest.skip("this machine blocks user namespaces")
    return Machine(terminal, provider, account=account, namespaces=namespaces)


@pytest.fixture
def user_file(tmp_path_factory):
    """A file of the user's, outside the task, which no command may change."""
    file = tmp_path_factory.mktemp("data") / "file"
    file.write_text("kept")
    file.chmod(0o644)
    return file
