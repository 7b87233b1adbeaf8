"""Commands, running processes, and the ways in which a recording ends."""

import os
import resource
import signal
import struct
from pathlib import Path

import pytest

from harness import (UNSPOOL, build, fold, is_whole, need, need_sampling, record, run, share,
                     unspool, warnings_in)
from recording import (AS_USER, beneath, data_size, has_pmu, need_kernel_access, need_root,
                       ordinary_user, recorder, started, stat, users_home, wait_until)


@pytest.fixture
def service():
    with started(build("service.c", "-pthread")) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def start_new_thread(process):
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"


def wait_for_samples():
    wait_until(lambda: data_size() > 10000)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -SEGV $$", 139)])
def test_the_exit_status_is_the_commands(script, status):
    assert "wrote" in record("sh", "-c", script, status=status).stderr


def test_the_command_inherits_nothing_of_ours():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n; cat"

    def lower_limit():
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (500, hard))

    options = {"input": "typed", "preexec_fn": lower_limit}
    assert record("sh", "-c", script, **options).stdout == run("sh", "-c", script, **options).stdout


def test_the_command_is_our_child():
    with recorder("sh", "-c", "echo $PPID") as process:
        assert int(process.stdout.read()) == process.pid


def test_options_after_the_command_are_its_own():
    assert record("echo", "-o", "x", "--help").stdout == "-o x --help\n"


def test_a_recording_is_private_and_keeps_its_predecessor():
    record("true")
    first = Path("perf.data").read_bytes()
    os.chmod("perf.data", 0o644)
    assert "next" not in record("-o", "/dev/null", "true").stderr
    record("true")
    assert Path("perf.data.old").read_bytes() == first
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


@pytest.mark.threads
def test_attaching_follows_old_and_new_threads(service):
    with recorder("-p", service.pid) as process:
        wait_for_samples()
        start_new_thread(service)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert service.poll() is None
    stacks = fold()
    assert beneath(stacks, "old", "serve_old") > 20
    assert beneath(stacks, "new", "serve_new") == pytest.approx(200, rel=0.3)
    assert share(stacks, is_whole) > 0.99
    totals = stat()
    counts = {thread["comm"]: next(iter(thread["counts"].values())) for thread in totals["threads"]}
    assert counts["new"] is None and 0 < counts["old"] < totals["events"][0]["count"]


def test_one_thread_for_a_while(service):
    [old] = {int(tid) for tid in os.listdir(f"/proc/{service.pid}/task")} - {service.pid}
    service.stdin.write("\n")
    service.stdin.flush()
    record("-t", old, "--duration", 0.3)
    assert {stack[0] for stack in fold()} == {"old"}


def test_a_command_sets_the_duration_of_another_target(service):
    record("-p", service.pid, "sleep", 0.3)
    assert {stack[0] for stack in fold()} == {"old"}


def test_the_recording_ends_with_its_target(service):
    with recorder("-p", f"{service.pid},{service.pid}") as process:
        wait_for_samples()
        service.stdin.close()
        assert process.wait(60) == 0


def test_the_command_outlives_the_duration():
    with recorder("--duration", 0.2, build("service.c", "-pthread")) as process:
        assert any("waiting for" in line for line in process.stderr)
        assert not warnings_in(unspool("report").stderr)
        assert process.stdout.readline() == "ready\n"
        start_new_thread(process)
        process.stdin.close()
        assert process.wait(60) == 0
    assert "total by the counter" in unspool("stat").stdout


def test_a_pipe_is_closed_while_the_command_runs_on():
    with recorder("--duration", 0.1, "-o", "-", "cat") as process:
        assert process.stdout.buffer.read().startswith(b"PERFILE2")
        assert process.poll() is None


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_command_and_leaves_a_good_file(send, number):
    def as_in_a_shell():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with recorder(build("service.c", "-pthread"), preexec_fn=as_in_a_shell) as process:
        wait_for_samples()
        send(process.pid, number)
        assert process.wait(60) == -number
    assert "cut" not in unspool("report").stderr
    assert all(None not in thread["counts"].values() for thread in stat()["threads"])


@pytest.mark.parametrize("name", ["USR1", "USR2", "ALRM", "QUIT", "RTMIN"])
def test_a_signal_for_the_command_leaves_the_recording_alone(name):
    """It goes once to the process group, and once to the recorder alone."""
    script = (f"trap 'echo caught' {name}; kill -s {name} 0; kill -s {name} $PPID; "
              f"{build('last_calls.c')}")

    def as_in_a_shell():
        os.setsid()
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)

    assert record("bash", "-c", script, preexec_fn=as_in_a_shell).stdout == "caught\n"
    assert beneath(fold(), "never_return") > 0
    assert not warnings_in(unspool("report").stderr)


def test_without_a_command_a_quit_leaves_a_good_file(service):
    with recorder("-p", service.pid) as process:
        wait_for_samples()
        process.send_signal(signal.SIGQUIT)
        assert process.wait(60) == 0
    assert not warnings_in(unspool("report").stderr)


def test_a_command_that_handles_an_interrupt_gives_the_exit_status():
    with recorder("sh", "-c", "trap 'exit 3' TERM; echo; while sleep 0.1; do :; done") as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 3


def test_a_signal_ends_the_wait_for_a_fifos_reader():
    os.mkfifo("fifo")
    with recorder("-o", "fifo", "touch", "ran") as process:
        wchan = Path(f"/proc/{process.pid}/wchan")
        wait_until(lambda: wchan.read_text() in ("wait_for_partner", "fifo_open"))
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert not Path("ran").exists()


@pytest.mark.threads
@pytest.mark.parametrize("rest", ["true", "exec cat"])
def test_a_signal_ends_the_wait_for_a_stalled_reader(rest):
    script = f"{build('last_calls.c')}; touch ran; {rest}"
    with recorder("--raw", "-o", "-", "sh", "-c", script) as process:
        wait_until(Path("ran").exists)
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
        assert "nothing was reading standard output" in process.stderr.read()


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_a_killed_recorder_leaves_names_and_a_running_program(flags):
    with recorder(*flags, build("service.c", "-pthread")) as process:
        assert process.stdout.readline() == "ready\n"
        start_new_thread(process)
        wait_until(lambda: beneath(fold(), "serve_new") > 150)
        process.kill()
        process.wait()
        start_new_thread(process)
    result = unspool("fold")
    assert ";serve_new" in result.stdout and warnings_in(result.stderr)
    unspool("unwind", "-o", "copy.data")
    assert warnings_in(unspool("fold", "-i", "copy.data").stderr)


def test_a_full_disk_leaves_a_readable_file_and_a_running_program():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40000, 40000))

    with recorder(build("service.c", "-pthread"), preexec_fn=limit_files) as process:
        assert any("has failed" in line for line in process.stderr)
        assert process.stdout.readline() == "ready\n"
        start_new_thread(process)
        process.stdin.close()
        assert process.wait(60) == 1
        assert "File too large" in process.stderr.read()
    result = unspool("fold")
    assert ";serve_old" in result.stdout and warnings_in(result.stderr)


def test_a_closed_pipe_does_not_end_the_program():
    need_sampling()
    run("sh", "-c", f"{UNSPOOL} record -o - sh -c '{build('last_calls.c')}; touch ran' | head -c 1")
    assert Path("ran").exists()


def test_the_rings_are_drained_while_the_writer_is_stuck():
    script = f"printf '\\n\\n\\n' | {build('service.c', '-pthread')}; touch finished"
    with recorder("--raw", "-e", "cpu-clock", "-o", "-", "sh", "-c", script) as process:
        wait_until(Path("finished").exists)
        Path("perf.data").write_bytes(process.stdout.buffer.read())
    [event] = stat()["events"]
    assert event["samples"] > 450 and event["lost"] < 100


def test_lost_samples_are_counted():
    """Unlike a clock's ticks, every page fault is either sampled or lost."""
    # The program starts before and ends after, since the kernel counts lost mappings and exits too.
    with started(build("burst.c")) as program:
        assert program.stdout.readline() == "ready\n"
        with recorder("-m", "128K", "-e", "page-faults:u", "-c", 1, "-p", program.pid,
                      "sh", "-c", "echo; cat") as process:
            assert process.stdout.readline() == "\n"
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            print(file=program.stdin, flush=True)
            assert program.stdout.readline() == "done\n"
            process.send_signal(signal.SIGCONT)
            process.stdin.close()
            assert process.wait(60) == 0
    [event] = stat()["events"]
    assert event["lost"] > event["samples"] > 0
    assert event["lost"] + event["samples"] == event["count"] >= 1000
    assert "samples were lost" in unspool("report").stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["no-such-command"], 1, "no such command"),
    (["./perf.data"], 1, "permission denied"),
    (["-e", "no-such-event", "true"], 2, "'unspool events'"),
    (["-e", "context-switches:u", "true"], None, "kernel"),
    (["-e", "cpu-clock,cpu-clock", "true"], 2, "twice"),
    (["-e", "off-cpu:u", "true"], 2, "no modifiers"),
    (["-e", "{off-cpu,cs}", "true"], 2, "or group"),
    (["--call-graph", "fp", "true"], 2, "stacks are always recorded"),
    (["-o", "missing/perf.data", "true"], 1, "cannot create missing/perf.data"),
    (["-o", "/dev/full", "touch", "ran"], 1, "No space left"),
    (["-o", "", "touch", "ran"], 1, "cannot create ''"),
    (["-p", "2147483647"], 1, "there is no process"),
    (["-p", "0"], 2, "-p takes"),
    (["-F", "0", "true"], 2, "-F takes"),
    (["-F", "9", "-c", "9", "true"], 2, "exclude"),
    (["-m", "1", "true"], 2, "-m takes"),
    (["--duration", "soon", "true"], 2, "--duration takes"),
    ([], 2, "name a command"),
])
def test_a_failure_says_why_and_touches_nothing(arguments, status, message):
    Path("perf.data").write_text("precious")
    result = record(*arguments, status=status)
    assert result.returncode != 0 and message in result.stderr
    assert Path("perf.data").read_text() == "precious"
    assert set(os.listdir()) <= {"perf.data", "cache"}


def test_nothing_runs_if_the_predecessor_cannot_be_kept():
    Path("perf.data").write_text("precious")
    os.mkdir("perf.data.old")
    assert "perf.data.old: Is a directory" in record("touch", "ran", status=1).stderr
    assert set(os.listdir()) == {"perf.data", "perf.data.old"}


def test_nothing_runs_if_the_file_is_anothers():
    if os.geteuid() != 0:
        pytest.skip("it takes two users")
    with ordinary_user() as as_user:
        os.chown(".", 0, 0)
        os.chmod(".", 0o1777)
        Path("perf.data").write_text("precious")
        assert "cannot replace perf.data" in as_user("record", "touch", "ran", status=1).stderr
        assert not Path("ran").exists()


def test_a_dangling_link_is_followed():
    os.mkdir("folder")
    os.symlink("target", "folder/link")
    record("-o", "folder/link", "true")
    assert Path("folder/link").is_symlink() and data_size("folder/target")
    os.symlink("loop", "loop")
    assert "symbolic links" in record("-o", "loop", "true", status=1).stderr


def test_without_a_pmu_only_the_default_event_is_replaced():
    if has_pmu():
        pytest.skip("this machine has a PMU")
    assert "so the event is cpu-clock" in record("true").stderr
    message = record("-e", "cache-misses", "true", status=1).stderr
    assert "no hardware counters" in message and "-e page-faults" in message


@pytest.mark.parametrize("flags, name", [(["-e", "context-switches"], "context-switches"),
                                         (["--off-cpu"], "off-cpu"),
                                         (["-e", "cpu-clock:k"], "cpu-clock:k")])
def test_an_ordinary_user_is_refused_kernel_events_by_name(flags, name):
    with ordinary_user() as as_user:
        message = as_user("record", *flags, "true", status=1).stderr
        assert f"cannot record {name}" in message and "perf_event_paranoid at 1" in message
        assert not Path("perf.data").exists()


def test_an_ordinary_user_is_refused_anothers_process(service):
    if os.geteuid() != 0:
        pytest.skip("it takes two users")
    with ordinary_user() as as_user:
        assert "another user" in as_user("record", "-p", service.pid, status=1).stderr


def test_rings_shrink_to_the_lock_limit():
    def forbid_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    with ordinary_user() as as_user:
        result = as_user("record", build("last_calls.c"), preexec_fn=forbid_locking)
        assert beneath(fold(), "main") > 0 and "of -m" not in result.stderr
        result = as_user("record", "-m", "512M", "true", preexec_fn=forbid_locking)
        assert "not the 524288 of -m" in result.stderr


@pytest.mark.parametrize("kibibytes, container", [
    (8192, ["setpriv", "--bounding-set=-ipc_lock,-sys_resource"]),
    (64, [*AS_USER, "unshare", "-r"]), (0, [*AS_USER, "unshare", "-r"])])
def test_rings_shrink_for_a_root_that_may_not_lock_memory(kibibytes, container):
    need_root()
    need("prlimit")
    with users_home() as program:
        if run(*container, program, "events", status=None).returncode:
            pytest.skip("this kernel lets no ordinary user sample in a user namespace")
        run("prlimit", f"--memlock={kibibytes << 10}", *container, "env", "UNSPOOL_CACHE_MIB=0",
            program, "record", "-e", "cpu-clock,task-clock,major-faults", build("last_calls.c"))
        assert beneath(fold("-e", "cpu-clock"), "main") > 0
        assert all(None not in thread["counts"].values() for thread in stat()["threads"])


def test_perfs_usual_options_are_accepted():
    assert record("-q", "-g", "--call-graph", "dwarf", "true").stderr == ""
    assert "is ignored" in record("--call-graph", "dwarf,16384", "true").stderr
    assert "limit" not in record("-F", "max", "-e", "page-faults", "true").stderr
    [frequency] = struct.unpack_from("<Q", first_attr(), 16)
    assert frequency == int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())


def first_attr():
    data = Path("perf.data").read_bytes()
    return data[struct.unpack_from("<Q", data, 24)[0]:]


@pytest.mark.parametrize("flags", [["-e", "cpu-clock", "-c", 1000], ["-e", "task-clock/period=1/"]])
def test_a_clocks_samples_weigh_the_period_that_the_kernel_keeps(flags):
    assert "every 10000 ns" in record(*flags, "true").stderr
    [event] = stat()["events"]
    assert event["period_sum"] == 10000 * event["samples"] > 0


def test_a_wait_that_began_earlier_is_explained():
    need_kernel_access()
    with started("cat") as target:
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        message = record("--off-cpu", "-p", target.pid, "--duration", 0.1).stderr
    assert "began before the recording" in message and "run for longer" not in message
