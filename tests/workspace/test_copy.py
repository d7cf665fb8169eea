"""What a copy holds on disk, whether it is written for one command or as a tree of a pool."""

import pytest

from harness.files import File
from harness.workspace.copy import Copy
from harness.workspace.toolchain import Toolchain
from harness.workspace.tree_pool import TreePool


@pytest.fixture(params=["for one command", "in a pool"])
def lay_out(request, tmp_path):
    pools = []

    async def lay_out(copy):
        if request.param == "for one command":
            copy.lay_out(copy.folder_in(tmp_path / "scratch"))
            return copy.folder_in(tmp_path / "scratch")
        pools.append(TreePool(copy))
        async with pools[-1].borrow() as pooled:
            pooled.tree.lay({})
            return copy.folder_in(pooled.tree.root)

    yield lay_out
    for pool in pools:
        pool.close()


async def test_an_object_from_the_users_build_is_older_than_every_source(lay_out):
    older = {"made.c": File(b"int a;"), "made.o": File(b"\x7fELF")}
    folder = await lay_out(Copy({"main.c": File(b"")}, Toolchain(readable=[], environment={}), older=older))
    object_date, made_date, main_date = (
        (folder / name).stat().st_mtime for name in ("made.o", "made.c", "main.c")
    )
    assert object_date < made_date < main_date


async def test_files_take_the_place_of_older_ones_and_of_links_and_nothing_is_written_through_a_link(
    lay_out, tmp_path
):
    data = tmp_path / "data"
    data.mkdir()
    links = {"data": data, "data/inner": data, "taken": data, "../beside": data}
    files = {"was-folder": File(b"new"), "was-file/a": File(b"new"), "taken/a": File(b"new")}
    older = {"was-folder/a": File(b"old"), "was-file": File(b"old")}
    folder = await lay_out(Copy(files, Toolchain(readable=[], environment={}, links=links), older=older))
    assert [(folder / name).read_bytes() for name in files] == [b"new"] * 3
    assert (folder / "data").readlink() == data
    assert (folder.parent / "beside").readlink() == data
    assert list(data.iterdir()) == []
