"""How bubblewrap is installed on this system."""

import os
import shutil

_INSTALL = {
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


def how_to_get_bubblewrap() -> str:
    needs = "It needs user namespaces, which Docker and Ubuntu's AppArmor block unless told otherwise."
    path = os.pathsep.join([*os.get_exec_path(), os.defpath, "/usr/sbin", "/sbin"])
    for manager, command in _INSTALL.items():
        if shutil.which(manager, path=path):
            sudo = "sudo " if os.geteuid() and manager != "nix-env" else ""
            return f"`{sudo}{command}` installs bubblewrap. {needs}"
    return f"This system's package is likely named bubblewrap. {needs}"
