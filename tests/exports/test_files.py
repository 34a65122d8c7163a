"""-o writes the whole file or nothing."""

import os
import stat
import subprocess
import sys

import pytest

from scraperctl.exports.files import check_writable, whole_file
from scraperd.model.errors import BadInput


def write_in_a_process(path, then="pass", **how):
    program = f"""
import os, resource, sys
from scraperctl.exports.files import whole_file
with whole_file(sys.argv[1]) as out:
    out.write(b"new")
    {then}
"""
    return subprocess.run([sys.executable, "-c", program, path], stderr=subprocess.PIPE, text=True, **how)


@pytest.fixture(params=["unnamed", "named"])
def old(request, tmp_path, monkeypatch):
    if request.param == "named":  # as on a file system that has no unnamed files
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    path = tmp_path / ("x" * 250 + ".csv")
    path.write_bytes(b"old")
    return path


def test_the_file_changes_only_at_the_end_and_keeps_its_mode_and_its_links(old):
    old.chmod(0o640)
    (link := old.with_name("latest")).symlink_to(old.name)
    check_writable(str(link))
    with whole_file(str(link)) as out:
        out.write(b"new")
        out.flush()
        assert old.read_bytes() == b"old"
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode), link.is_symlink()) == (b"new", 0o640, True)
    assert set(old.parent.iterdir()) == {old, link}


def test_an_interruption_leaves_the_old_file_and_nothing_else(old):
    with pytest.raises(KeyboardInterrupt), whole_file(str(old)) as out:
        out.write(b"new")
        raise KeyboardInterrupt
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


def test_a_write_that_fails_is_explained_and_leaves_no_file(tmp_path):
    done = write_in_a_process(tmp_path / "out.csv", "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))")
    assert "BadInput: cannot write" in done.stderr and "File too large" in done.stderr
    assert not list(tmp_path.iterdir())


def test_stdout_is_appended_to_as_the_shell_arranged(tmp_path):
    (log := tmp_path / "log").write_bytes(b"old ")
    with log.open("ab") as out:
        write_in_a_process("/dev/stdout", stdout=out, check=True)
    assert log.read_bytes() == b"old new"


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_writable(str(pipe))
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with whole_file(str(pipe)) as out:
            out.write(b"new")
        assert reader.read() == b"new" and pipe.is_fifo()


@pytest.mark.parametrize(("name", "cause"), [("missing/out.csv", "folder does not exist"), ("", "is a folder")])
def test_a_path_that_cannot_be_written_is_refused_beforehand(tmp_path, name, cause):
    with pytest.raises(BadInput, match=cause):
        check_writable(str(tmp_path / name))
