import errno
import os
import stat

from structlog.testing import capture_logs

from sessiontail.watch import sweep as module
from sessiontail.watch.sweep import Root, look_at, sweep

ROOT = Root("/sessions", (".jsonl",))


def found():
    return sorted(each.path for each in sweep([ROOT, Root("/missing", (".jsonl",))]))


def test_it_finds_regular_files_with_a_known_suffix_at_any_depth(fs):
    for name in ("a.jsonl", ".hidden/deep/b.JSONL", "a.jsonl.tmp", "folder.jsonl/notes.txt"):
        fs.create_file(f"/sessions/{name}")
    fs.create_file("/sessions/pipe.jsonl", st_mode=stat.S_IFIFO).st_mode = stat.S_IFIFO | 0o600
    fs.create_symlink("/sessions/dangling.jsonl", "/nothing")
    assert found() == ["/sessions/.hidden/deep/b.JSONL", "/sessions/a.jsonl"]


def test_it_follows_a_linked_folder_but_never_a_loop(fs):
    fs.create_file("/elsewhere/a.jsonl")
    fs.create_symlink("/sessions/linked", "/elsewhere")
    for name, target in (("back", "/sessions"), ("self", "/elsewhere"), ("top", "/")):
        fs.create_symlink(f"/elsewhere/{name}", target)
    assert found() == ["/sessions/linked/a.jsonl"]


def test_a_folder_that_cannot_be_listed_is_reported_once_and_stops_no_other(fs, monkeypatch):
    fs.create_file("/sessions/open/a.jsonl")
    fs.create_file("/sessions/shut/b.jsonl")
    scandir = os.scandir

    def refuse_one(folder):
        if folder == "/sessions/shut":
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(module.os, "scandir", refuse_one)
    with capture_logs() as logs:
        assert found() == found() == ["/sessions/open/a.jsonl"]
    assert [each["path"] for each in logs] == ["/sessions/shut"]


def test_an_event_outside_the_roots_is_ignored(fs):
    paths = ["/sessions/a.jsonl", "/sessions/a.txt", "/sessions-2/a.jsonl"]
    for path in paths:
        fs.create_file(path)
    assert [each.path for each in look_at(paths, [ROOT])] == paths[:1]
