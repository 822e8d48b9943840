import errno
import io
import os

import pytest

from dualgap.solvers.results.output import replacing


def write(path, content=b"new"):
    with replacing(path) as file:
        file.write(content)


def test_a_failure_halfway_keeps_the_old_file_and_names_it(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    with pytest.raises(OSError, match=r"disk is full.*out"), replacing(path) as file:
        file.write(b"half")
        file.flush()
        raise OSError(errno.ENOSPC, "The disk is full")
    assert path.read_bytes() == b"old" and os.listdir(tmp_path) == ["out"]


def test_a_link_is_followed_and_the_mode_is_kept(tmp_path):
    (target := tmp_path / "private").write_bytes(b"old")
    target.chmod(0o600)
    (link := tmp_path / "link").symlink_to("private")
    write(link)
    assert link.is_symlink() and target.read_bytes() == b"new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_fifo_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    assert os.read(reader, 9) == b"new" and pipe.is_fifo()
    os.close(reader)


def test_an_open_descriptor_keeps_what_it_holds(tmp_path):
    (log := tmp_path / "log").write_bytes(b"old")
    with log.open("ab") as stream:
        write(f"/dev/fd/{stream.fileno()}")
    assert log.read_bytes() == b"oldnew"


def test_the_longest_name_and_a_text_wrapper_work(tmp_path):
    path = tmp_path / ("m" * 255)
    with replacing(path) as file, io.TextIOWrapper(file, "utf-8") as text:
        text.write("new")
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("name", [".", "absent/", "absent/out"])
def test_a_directory_is_refused_by_the_name_given(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError) as caught:
        write(name)
    assert caught.value.filename == name and not os.listdir()
