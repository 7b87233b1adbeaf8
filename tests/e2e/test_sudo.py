"""Root records, and a user reads. Root never writes for them where they could not."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import build, need, run
from naming import build_id, need_namespaces, parse_script
from recording import AS_USER, USER, need_root, paranoid, users_home

RECORD = "record", "-e", "page-faults:u", "-c", 1
WITH_ACCOUNTS = 'mount --bind "$0" /etc/passwd && exec "$@"'


class Home:
    """The current directory is the user's home. Root's own is in the test's directory."""

    def __init__(self, program, elsewhere):
        self.program, self.path, self.roots = program, Path.cwd(), elsewhere / "root"
        self.roots.mkdir()
        self.accounts = elsewhere / "passwd"
        self.accounts.write_text(f"root:x:0:0::{self.roots}:/bin/sh\n"
                                 f"user:x:{USER}:{USER}::{self.path}:/bin/sh\n")

    def as_root(self, route, *arguments, **options):
        settings = {"sudo": [f"HOME={self.roots}", f"SUDO_UID={USER}"],
                    "sudo -E": [f"HOME={self.path}", f"SUDO_UID={USER}"],
                    "su -m": [f"HOME={self.path}"]}[route]
        return run("unshare", "-m", "sh", "-c", WITH_ACCOUNTS, self.accounts, "env", *settings,
                   self.program, *arguments, **options)

    def as_user(self, *arguments):
        return run(*AS_USER, "env", f"HOME={self.path}", self.program, *arguments)

    def owners_in_cache(self):
        top = self.path / ".cache"
        return {entry.stat().st_uid for entry in [top, *top.rglob("*")]}


@pytest.fixture
def home(tmp_path, monkeypatch):
    need_root()
    need_namespaces()
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("SUDO_UID", raising=False)
    with users_home() as program:
        yield Home(program, tmp_path)


@pytest.mark.parametrize("route", ["sudo", "sudo -E", "su -m"])
def test_user_reads_roots_recording_after_a_rebuild(home, route):
    home.as_root(route, *RECORD, build("edition.c"))
    assert home.owners_in_cache() == {USER}
    assert os.stat("perf.data").st_mode & 0o777 == 0o600
    if route == "su -m":
        assert os.stat("perf.data").st_uid == 0
        os.chown("perf.data", USER, USER)
    build("edition.c", "-DWORK=second_edition")
    for result in home.as_user("fold"), home.as_root(route, "fold"):
        assert ";main;first_edition " in result.stdout and "warning" not in result.stderr
    assert home.owners_in_cache() == {USER}


def test_user_reads_the_names_of_generated_code(home):
    home.as_root("sudo", *RECORD, build("jit_twice.c"))
    os.remove(*Path().glob("jit-*.dump"))
    assert ";first function_[j] 30" in home.as_user("fold").stdout


def test_user_who_did_not_run_sudo_gets_no_copy_of_what_they_may_not_read(home):
    program = build("edition.c")
    program.chmod(0o700)
    home.as_root("su -m", "record", "-e", "page-faults", "-c", 1, program)
    kept = f".cache/unspool/{build_id(program)}.elf"
    assert (home.roots / kept).exists() and not (home.path / kept).exists()
    assert not list(home.path.glob(".cache/unspool/*kernel-symbols"))
    program.unlink()
    assert ";main;first_edition " in home.as_root("su -m", "fold").stdout


def test_chosen_cache_that_does_not_exist_yet_becomes_the_users(home, monkeypatch):
    with tempfile.TemporaryDirectory() as common:
        os.chmod(common, 0o1777)
        monkeypatch.setenv("XDG_CACHE_HOME", f"{common}/mine")
        program = build("edition.c")
        home.as_root("sudo", *RECORD, program)
        program.unlink()
        assert ";main;first_edition " in home.as_user("fold").stdout


def test_cache_that_root_once_made_is_named_and_costs_root_nothing(home):
    os.mkdir(".cache", 0o700)
    program = build("edition.c")
    assert "chown -R" in home.as_root("sudo -E", *RECORD, program).stderr
    assert not os.listdir(".cache")
    program.unlink()
    assert ";main;first_edition " in home.as_root("sudo -E", "fold").stdout


def test_sudo_in_a_container_without_the_right_to_trace(home):
    if paranoid() > 2:
        pytest.skip("kernel.perf_event_paranoid is above 2")
    run("setpriv", "--bounding-set=-sys_ptrace,-perfmon,-sys_admin", "env", f"SUDO_UID={USER}",
        f"HOME={home.path}", home.program, *RECORD, build("edition.c"))
    assert ";main;first_edition " in home.as_user("fold").stdout


def test_entry_that_root_left_unreadable_is_replaced(home):
    program = build("edition.c")
    run(*AS_USER, "mkdir", "-p", ".cache/unspool")
    Path(shutil.copy(program, f".cache/unspool/{build_id(program)}.elf")).chmod(0o600)
    home.as_user("record", "-e", "page-faults:u", "-c", 10, program)
    program.unlink()
    assert ";main;first_edition " in home.as_user("fold").stdout


@pytest.mark.parametrize("route", ["sudo", "sudo -E", "su -m"])
@pytest.mark.parametrize("link", [".cache", ".cache/unspool", ".cache/unspool/ENTRY"])
def test_link_in_the_cache_leads_root_nowhere(home, route, link, monkeypatch):
    monkeypatch.setenv("UNSPOOL_CACHE_MIB", "4")
    program = build("edition.c")
    link = Path(link.replace("ENTRY", f"{build_id(program)}.elf"))
    # Root's group may write there too, which must not count for the user.
    precious = Path("roots/unspool/precious")
    precious.parent.mkdir(parents=True)
    for folder in precious.parents[:2]:
        folder.chmod(0o775)
    precious.write_bytes(b"small" if link.suffix else bytes(5 << 20))
    before = precious.stat()
    run(*AS_USER, "mkdir", "-p", link.parent)
    run(*AS_USER, "ln", "-s", precious.parents[1].resolve() if link.name == ".cache" else
        precious.resolve() if link.suffix else precious.parent.resolve(), link)
    home.as_root(route, *RECORD, program)
    assert sorted(Path("roots").rglob("*")) == [precious.parent, precious]
    assert (precious.stat().st_ino, precious.stat().st_mtime_ns) == (before.st_ino,
                                                                     before.st_mtime_ns)


def test_recording_is_the_users_only_where_they_could_have_written_it(home):
    os.mkdir("roots")
    os.mkdir("sticky")
    os.chmod("sticky", 0o1777)
    Path("sticky/roots.data").touch()
    run(*AS_USER, "ln", "-s", "roots/linked.data", "link")
    for output, path, owner in [("link", "roots/linked.data", 0), ("sticky/roots.data", None, 0),
                                ("sticky/new.data", None, USER)]:
        home.as_root("sudo", "record", "-o", output, "true")
        assert os.stat(path or output).st_uid == owner


def test_downloads_are_the_users_too(home, monkeypatch):
    need("objcopy")
    program = build("edition.c", "-g")
    served = Path(f"served/buildid/{build_id(program)}/debuginfo")
    served.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, served)
    run("strip", program)
    monkeypatch.setenv("UNSPOOL_CACHE_MIB", "0")
    home.as_root("sudo -E", *RECORD, program)
    monkeypatch.setenv("DEBUGINFOD_URLS", Path("served").resolve().as_uri())
    frames = parse_script(home.as_root("sudo -E", "script").stdout)
    assert "first_edition" in {each[0].function for each in frames}
    assert home.owners_in_cache() == {USER}
