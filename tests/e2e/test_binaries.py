"""The right binary or none: identity checks, caches, vanishing programs and archives."""

import os
import resource
import shutil
import stat
import time
from collections import Counter
from pathlib import Path

import pytest

import synthetic
from harness import (PROGRAMS, UNSPOOL, build, fold, is_whole, need, perf_record,
                     perf_without_build_ids, record, run, unspool, warnings_in)
from naming import BASE, build_id, need_namespaces, record_faults, samples, symbols, warnings
from recording import data_size, ordinary_user, recorder, started, wait_until

WITH_AND_WITHOUT_ID = pytest.mark.parametrize("id_kind", ["sha1", "none"])


def build_edition(name, id_kind="sha1", output="edition"):
    return build("edition.c", "-g", f"-DWORK={name}", f"-Wl,--build-id={id_kind}", output=output)


def check_first_edition(*arguments):
    assert sum(count for stack, count in fold(*arguments).items()
               if is_whole(stack) and stack[-2:] == ("main", "first_edition")) >= 20
    assert warnings(*arguments) == []


def check_refused(*arguments):
    result = unspool("fold", *arguments)
    assert "_edition" not in result.stdout and ";main" not in result.stdout
    assert "file changed" in result.stderr
    return result


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("mode", [[], ["--raw"]])
def test_recording_outlives_a_rebuild(id_kind, mode):
    program = build_edition("first_edition", id_kind)
    record_faults(*mode, program)
    ids = [build_id(program)] if id_kind != "none" else []
    program.write_bytes(build_edition("second_edition", id_kind, "next").read_bytes())
    check_first_edition()

    shutil.rmtree("cache")
    result = check_refused()
    assert all(each in result.stderr for each in ids + [build_id(program) for _ in ids])
    assert not mode or "[incomplete: file changed]" in result.stdout


def faults_by_edition():
    stacks = fold()
    return [sum(count for stack, count in stacks.items()
                if is_whole(stack) and stack[-2:] == ("main", name))
            for name in ("first_edition", "second_edition")]


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("mode", [[], ["--raw"]])
def test_program_that_is_overwritten_between_two_runs(id_kind, mode):
    build_edition("first_edition", id_kind, "one")
    build_edition("second_edition", id_kind, "two")
    until_kept = "until grep -qs first_edition cache/unspool/*.elf; do sleep 0.1; done"
    record_faults(*mode, "sh", "-c", f"cp one run; ./run; {until_kept}; cp two run; ./run; ./run")
    assert faults_by_edition() == [20, 40]


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("mode", [[], ["--raw"]])
def test_program_that_is_overwritten_before_the_recorder_looks(id_kind, mode):
    build_edition("first_edition", id_kind, "one")
    build_edition("second_edition", id_kind, "two")
    record("-e", "page-faults:u", "-c", 10, *mode, "sh", "-c",
           "kill -STOP $PPID; cp -p one run; ./run; cp -p two run; ./run; kill -CONT $PPID")
    first, second = faults_by_edition()
    assert first == 0 and 1 <= second <= 3
    assert "file changed" in unspool("fold").stderr


def build_twins(*flags):
    """Two builds with one id. Each faults on 20 pages, in a function of its file's name."""
    for name in "apples", "grapes":
        build("edition.c", f"-DWORK={name}", "-Wl,--build-id=0x1234abcd", *flags, output=name)


def faults_by_twin(*arguments):
    stacks = fold(*arguments)
    return [sum(count for stack, count in stacks.items() if stack[-2:] == ("main", name))
            for name in ("apples", "grapes")]


@pytest.mark.parametrize("flags", [[], ["-s", "-rdynamic"]])
def test_two_builds_with_one_id_keep_their_names(flags):
    build_twins(*flags)
    for name in "apples", "grapes":
        os.rename(name, "run")
        record_faults("-o", f"{name}.data", "./run")
    assert faults_by_twin("-i", "apples.data") == [20, 0]
    os.rename("run", "grapes")
    assert faults_by_twin("-i", "grapes.data") == [0, 20]

    shutil.rmtree("cache")
    os.rename("grapes", "run")
    assert faults_by_twin("-i", "apples.data") == [0, 0]
    assert "is another build" in warnings("-i", "apples.data")[0]


def test_two_builds_with_one_id_in_one_recording_and_its_archive():
    build_twins()
    until_kept = "until grep -qs apples cache/unspool/*.elf; do sleep 0.1; done"
    record_faults("--raw", "sh", "-c", f"cp apples run; ./run; {until_kept}; cp grapes run; ./run")
    assert faults_by_twin() == [20, 20]
    assert faults_by_twin(*unpack_elsewhere()) == [20, 20]


def test_attached_program_is_not_taken_for_its_twin():
    build_twins()
    with started("./apples", "echo; cat") as program:
        program.stdout.readline()
        with recorder("-e", "page-faults:u", "-c", 1, "-p", program.pid) as recording:
            wait_until(data_size)
            program.stdin.close()
            assert recording.wait(60) == 0
    os.rename("grapes", "apples")
    assert faults_by_twin() == [20, 0]


def test_twin_that_is_built_after_perfs_recording():
    build_twins()
    perf_record("-e", "page-faults:u", "-c", "1", "./apples")
    build("edition.c", "-DWORK=grapes", "-Wl,--build-id=0x1234abcd", output="next").rename("apples")
    assert ";apples " in unspool("fold").stdout
    shutil.rmtree("perf-cache")
    assert "grapes" not in unspool("fold").stdout and "written after" in warnings()[0]


def test_program_that_is_built_while_perf_writes_into_a_pipe():
    program = build("edition.c")
    # Its time is then later than the start of the reading.
    os.utime(program, (time.time() + 600,) * 2)
    stream = perf_record("-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf,1024", "-o", "-",
                         program, text=False).stdout
    assert b";main;first_edition " in unspool("fold", "-i", "-", input=stream, text=False).stdout


def test_debug_file_of_a_twin_is_refused():
    build_twins()
    for name in "apples", "grapes":
        run("objcopy", "--only-keep-debug", name, "names.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=names.debug", name)
        if name == "apples":
            record_faults("./apples")
    assert faults_by_twin() == [20, 0]


@pytest.mark.parametrize("replace", ["mv next edition", "cp next edition"])
def test_file_that_was_replaced_while_perf_recorded(replace):
    build_edition("first_edition")
    build_edition("second_edition", output="next")
    perf_record("-e", "page-faults:u", "-c", "1", *perf_without_build_ids()[1:], "sh", "-c",
                f"./edition; sleep 0.3; {replace}")
    result = unspool("fold")
    assert "_edition" not in result.stdout and "replaced while perf" in result.stderr


def test_replaced_file_that_perf_linked_into_its_cache_after_its_last_write():
    build_edition("first_edition")
    build_edition("second_edition", output="next")
    perf_record("-e", "page-faults:u", "-c", "1", *perf_without_build_ids()[1:], "sh", "-c",
                "./edition; mv next edition")
    while os.stat("edition").st_ctime_ns <= os.stat("perf.data").st_mtime_ns:
        os.chmod("edition", 0o755)
    assert "replaced while perf" in check_refused().stderr


def test_same_build_that_was_installed_after_perf_recorded_is_accepted():
    program = build_edition("first_edition")
    perf_record("-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf,1024",
                *perf_without_build_ids()[1:], program)
    time.sleep(0.05)  # a file's time is coarse
    os.link(shutil.copy(program, "next"), "another_name")
    os.rename("next", program)
    assert ";main;first_edition " in unspool("fold").stdout


def test_file_that_was_replaced_while_perf_recorded_is_known_for_that_elsewhere():
    build_edition("first_edition")
    build_edition("second_edition", output="next")
    perf_record("-e", "page-faults:u", "-c", "1", *perf_without_build_ids()[1:], "sh", "-c",
                "./edition; mv next edition; ./edition")

    def check(*arguments):
        named = Counter(stack[-1] for stack in fold(*arguments).elements())
        assert 20 <= named["second_edition"] < 40 and not named["first_edition"]

    os.remove("edition")
    check()
    assert "replaced while perf" in warnings()[0]
    unspool("unwind", "-o", "converted.data")
    check("-i", "converted.data")
    check(*unpack_elsewhere())


def test_library_that_was_replaced_while_perf_recorded_spares_other_stacks():
    for name in "preloaded", "next":
        build("edition.c", "-shared", "-fPIC", f"-DWORK={name}", output=f"{name}.so")
    perf_record("-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf,1024",
                *perf_without_build_ids()[1:], "env", f"LD_PRELOAD={Path.cwd()}/preloaded.so",
                build_edition("first_edition"), "sleep 0.3; mv next.so preloaded.so")
    result = unspool("fold")
    assert ";main;first_edition " in result.stdout and "replaced while perf" in result.stderr


def test_perfs_cache_is_read():
    perf_record("-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf,1024",
                build_edition("first_edition"))
    build_edition("second_edition")
    assert ";main;first_edition " in unspool("fold").stdout
    shutil.rmtree("perf-cache")
    check_refused()


def test_perf_recording_without_build_ids_is_checked_by_inode():
    program = build_edition("first_edition")
    perf_record("-e", "page-faults:u", "-c", "1", *perf_without_build_ids(), program)
    assert ";first_edition " in unspool("fold").stdout
    build_edition("second_edition", output="next").rename(program)
    check_refused()


def test_stripping_after_the_recording_costs_nothing():
    record_faults(build_edition("first_edition"))
    run("strip", "edition")
    check_first_edition()


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("command", ["rm edition", "mv next edition"])
def test_program_that_goes_while_it_runs(command, id_kind):
    build_edition("second_edition", id_kind, "next")
    record_faults(build_edition("first_edition", id_kind), f"{command}; sleep 0.5")
    check_first_edition()


@WITH_AND_WITHOUT_ID
def test_program_in_a_memfd(id_kind):
    record_faults(build_edition("first_edition", id_kind), "memfd", "sleep 0.5; rm edition")
    check_first_edition()


@WITH_AND_WITHOUT_ID
def test_program_in_another_mount_namespace(id_kind):
    need_namespaces()
    build_edition("first_edition", id_kind, "inside")
    build_edition("second_edition", id_kind)
    record_faults("unshare", "-rm", "sh", "-c",
                  "mount --bind inside edition && sleep 0.3 && exec ./edition 'sleep 0.5'")
    os.remove("inside")
    check_first_edition()


def test_cache_is_private_and_bounded(monkeypatch):
    monkeypatch.setenv("UNSPOOL_CACHE_MIB", "8")
    cache = Path("cache/unspool")
    Path("ballast").write_bytes(bytes(2 << 20))
    ids = []
    for number in range(4):
        program = build_edition(f"edition_{number}")
        run("objcopy", "--add-section", ".ballast=ballast", program)
        record_faults(program)
        ids.append(build_id(program))
    assert sum(entry.stat().st_size for entry in cache.iterdir()) <= 8 << 20
    assert (cache / f"{ids[-1]}.elf").exists() and not (cache / f"{ids[0]}.elf").exists()
    assert not any(stat.S_IMODE(each.stat().st_mode) & 0o077 for each in [cache, *cache.iterdir()])


def test_unwritable_cache_costs_a_warning():
    Path("cache").write_text("in the way")
    assert "cannot keep a copy" in record_faults(build_edition("first_edition")).stderr
    check_first_edition()


def test_relative_cache_path_is_ignored(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setenv("HOME", str(Path("home").resolve()))
    record_faults(build_edition("first_edition"))
    assert not Path("relative").exists() and list(Path("home/.cache/unspool").iterdir())


def test_fifo_at_a_recorded_path_is_not_opened():
    record_faults(build_edition("first_edition"))
    shutil.rmtree("cache")
    os.remove("edition")
    os.mkfifo("edition")
    need("strace")
    result = run("strace", "-f", "-o", "calls", "-e", "trace=open,openat", "-E",
                 "ASAN_OPTIONS=detect_leaks=0", UNSPOOL, "fold", timeout=60)
    assert "file missing" in result.stderr
    assert "perf.data" in Path("calls").read_text()
    assert '/edition"' not in Path("calls").read_text()


@pytest.mark.threads
def test_more_files_than_descriptors():
    program = build_edition("first_edition", "none")
    start = next(each.start for each in symbols(program) if each.name == "first_edition")
    records = []
    for pid in range(1, 301):
        os.link(program, f"copy{pid}")
        records += [synthetic.mmap(pid, BASE, 1 << 20, f"{Path.cwd()}/copy{pid}"),
                    synthetic.sample(pid, pid, [BASE + start])]
    Path("perf.data").write_bytes(synthetic.as_file(records))
    frames = samples("-j4", preexec_fn=limit_descriptors(40))
    assert [each[-1].function for each in frames] == ["first_edition"] * 300
    assert "could not be checked" in warnings()[0]


def limit_descriptors(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def test_too_few_descriptors_give_an_error_or_the_whole_result():
    program = build("edition.c", "-g", "-gsplit-dwarf")
    refused = []
    for limit in range(8, 150 + 10 * os.cpu_count(), 2 * os.cpu_count()):
        shutil.rmtree("cache", ignore_errors=True)
        result = record_faults(program, status=None, preexec_fn=limit_descriptors(limit))
        refused.append(result.returncode != 0)
        if refused[-1]:
            assert "ulimit -n" in result.stderr
            continue
        assert not warnings_in(result.stderr)
        check_first_edition()
        if not any(refused[-3:]):
            break
    assert refused[0] and not refused[-1]

    record_faults("--raw", program)
    expected, refused = unspool("fold").stdout, []
    for limit in range(8, 40):
        result = unspool("fold", "-j8", status=None, preexec_fn=limit_descriptors(limit))
        refused.append(result.returncode != 0)
        assert "ulimit -n" in result.stderr if refused[-1] else result.stdout == expected
        assert not warnings_in(result.stderr)
    assert refused[0] and not refused[-1]


def test_file_that_cannot_be_opened_is_not_called_missing():
    with ordinary_user() as as_user:
        program = build_edition("first_edition")
        as_user("record", "--raw", "-e", "page-faults:u", "-c", 10, program)
        shutil.rmtree("cache")
        program.chmod(0)
        result = as_user("fold")
        assert f"file unreadable: {program}: Permission denied" in result.stderr
        assert "[incomplete: file unreadable]" in result.stdout


def unpack_elsewhere(archive="bundle.tar.gz"):
    """Leaves nothing but the unpacked archive, and returns the options that read it."""
    unspool("archive", "-o", archive)
    assert stat.S_IMODE(os.stat(archive).st_mode) == 0o600
    for entry in set(Path().iterdir()) - {Path(archive)}:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    run("tar", "xf", archive)
    return "-i", "bundle/perf.data", "--symfs", "bundle"


@pytest.mark.parametrize("form", ["plain", "no build id", "debug link", "split", "dwz", "perf"])
def test_archive_gives_the_same_stacks_elsewhere(form):
    flags = {"no build id": ["-Wl,--build-id=none"], "split": ["-gsplit-dwarf"]}.get(form, [])
    run("g++", "-O2", "-g", *flags, PROGRAMS / "inlined.cc", "-o", "inlined")
    if form == "debug link":
        run("objcopy", "--only-keep-debug", "inlined", "inlined.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=inlined.debug", "inlined")
    if form == "dwz":
        need("dwz")
        run("dwz", "-m", Path("common").resolve(), "inlined", shutil.copy("inlined", "twin"))
    if form == "perf":
        perf_record("-e", "page-faults", "-c", "1", "--call-graph", "dwarf,1024", "./inlined")
    else:
        record("--raw", "-e", "page-faults", "-c", "1", "./inlined")
    before = samples()
    assert any("poke" in frames[0].function for frames in before)
    options = unpack_elsewhere()
    assert samples(*options) == before
    assert warnings(*options) == []


def test_vdso_without_a_build_id_survives_unwinding_and_archiving():
    """perf 7 records none for it."""
    perf_record("-e", "cpu-clock:u", "--call-graph", "dwarf", *perf_without_build_ids(),
                build("chains.c", "-pthread"), "in_vdso")
    before = fold()
    assert any(frames[0].object == "[vdso]" and len(frames) > 3 for frames in samples())
    unspool("unwind", "-o", "unwound.data")
    assert fold("-i", "unwound.data") == before
    assert fold(*unpack_elsewhere()) == before


def test_symfs_is_the_only_place():
    record_faults(build_edition("first_edition"))
    os.mkdir("empty")
    result = unspool("fold", "--symfs", "empty")
    assert "first_edition" not in result.stdout and "file missing" in result.stderr


def test_archive_refuses_to_replace_its_input():
    record_faults("true")
    assert "is a recording" in unspool("archive", "-o", "perf.data", status=2).stderr
    assert "must be a file" in unspool("archive", "-i", "-", "-o", "x.tar", status=2).stderr
    assert "none.data" in unspool("archive", "-i", "none.data", "-o", "x.tar", status=1).stderr
    assert not list(Path().glob("x.tar*"))
