"""The advice on installing bubblewrap, which follows an explanation of what Landlock denied."""

import os
import shutil

import pytest

from harness.sandbox.install_advice import how_to_get_bubblewrap
from tests.isolation.landlock.helpers import linux_only

pytestmark = linux_only


@pytest.mark.parametrize(
    ("manager", "command"),
    [("apt-get", "apt-get install"), ("dnf", "dnf install"), ("pacman", "pacman -S"), ("apk", "apk add")],
)
def test_the_advice_is_for_this_systems_package_manager(monkeypatch, manager, command):
    monkeypatch.setattr(shutil, "which", lambda name, path: name == manager)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert f"`sudo {command} bubblewrap`" in how_to_get_bubblewrap()
