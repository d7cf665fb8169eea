"""Making Python import a project's code from its copy, and not from an installation of the same project."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_QUOTED_PACKAGE_PATH = re.compile(r"""['"](/[^'"]+?)(?:/__init__\.py)?['"]""")
# setuptools lists here each folder of data inside a package. On the path, they would hide other modules.
_NAMESPACES = re.compile(r"(?m)^NAMESPACES\b.*")


def import_roots(folder: Path, names: Collection[str], software: Sequence[Path]) -> list[str]:
    """The folders, relative to the top of a copy, that Python must search before its installed packages.

    `names` are the files of the original `folder`. `software` includes the interpreter's own `lib`.
    """
    site_folders = [
        site for path in software if path.name == "lib" for site in path.glob("python*/*-packages")
    ]
    files = [PurePosixPath(name) for name in names]
    roots = [*_project_roots(files), *_roots_of_installed_packages(files, site_folders)]
    for site in site_folders:
        roots += _editable_install_roots(site, folder)
    return list(dict.fromkeys(map(str, roots)))


def _project_roots(files: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    """The folder of each Python project among the files, after its `src`."""
    roots = []
    for project in sorted({file.parent for file in files if file.name in PROJECT_FILES}):
        roots += [project / "src", project]
    return roots


def _roots_of_installed_packages(
    files: Sequence[PurePosixPath], site_folders: Sequence[Path]
) -> list[PurePosixPath]:
    """The folder around each top-level package among the files that is installed too."""
    packages = {file.parent for file in files if file.name == "__init__.py"}
    roots = []
    for package in sorted(packages):
        is_top_level = package.name != "" and packages.isdisjoint(package.parents)
        if is_top_level and any((site / package.name).exists() for site in site_folders):
            roots.append(package.parent)
    return roots


def _editable_install_roots(site: Path, folder: Path) -> list[PurePosixPath]:
    """The import roots inside `folder` that `pip install -e` has recorded in a site-packages folder."""
    roots: list[Path] = []
    with suppress(OSError):
        for file in site.glob("*.pth"):
            lines = os.fsdecode(file.read_bytes()).splitlines()
            roots += [Path(line) for line in lines]
        for file in site.glob("_*editable*.py"):  # these map each package to its own folder
            packages = _QUOTED_PACKAGE_PATH.findall(_NAMESPACES.sub("", os.fsdecode(file.read_bytes())))
            roots += [Path(package).parent for package in packages]
    real_roots = [Path(os.path.realpath(root)) for root in roots if root.is_absolute()]
    return [PurePosixPath(root.relative_to(folder)) for root in real_roots if root.is_relative_to(folder)]
