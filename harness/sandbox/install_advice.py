"""Telling the user how to install bubblewrap on this system."""

import os
import shutil

_INSTALL_COMMANDS = {
    "apt-get": "apt-get install bubblewrap",
    "dnf": "dnf install bubblewrap",
    "yum": "yum install bubblewrap",
    "zypper": "zypper install bubblewrap",
    "pacman": "pacman -S bubblewrap",
    "apk": "apk add bubblewrap",
    "xbps-install": "xbps-install bubblewrap",
    "emerge": "emerge sys-apps/bubblewrap",
    "nix-env": "nix-env -iA nixpkgs.bubblewrap",
}
_REQUIREMENT = "It needs user namespaces, which Docker and Ubuntu's AppArmor block unless told otherwise."


def how_to_get_bubblewrap() -> str:
    """Advice that gives the command for the first package manager that this system has."""
    search_path = os.pathsep.join([*os.get_exec_path(), os.defpath, "/usr/sbin", "/sbin"])
    for manager, command in _INSTALL_COMMANDS.items():
        if shutil.which(manager, path=search_path):
            needs_sudo = os.geteuid() != 0 and manager != "nix-env"
            prefix = "sudo " if needs_sudo else ""
            return f"`{prefix}{command}` installs bubblewrap. {_REQUIREMENT}"
    return f"This system's package is likely named bubblewrap. {_REQUIREMENT}"
