"""releases.py UNSPOOL: keeps a recording in each form that this release of unspool writes.

They go into tests/recordings/VERSION, with what the release itself reads from them, and
e2e/test_releases.py opens them. Run it as root on x86-64. It records in namespaces of its own, so
that the files tell nothing of the machine but its kernel's version and a few of its functions.
"""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

from harness import TESTS, build, run

RECORDINGS = TESTS / "recordings"
HOME = Path("/tmp/demo")
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": f"{HOME}/cache",
               "LD_PRELOAD": f"{HOME}/plain_uname.so"}

FAULTS = "-e page-faults:u -c 1"
RECORDED = {
    "chains": f"{FAULTS} ./bare",
    "chains-compressed": f"{FAULTS} -z ./bare",
    "chains-pipe": f"{FAULTS} -o - ./bare",
    "chains-compressed-pipe": f"{FAULTS} -z -o - ./bare",
    "raw": f"{FAULTS} --raw ./bare",
    "raw-compressed": f"{FAULTS} --raw -z ./bare",
    "raw-pipe": f"{FAULTS} --raw -o - ./bare",
    "raw-compressed-pipe": f"{FAULTS} --raw -z -o - ./bare",
    "events": "-e page-faults:u -e minor-faults:u -e context-switches -c 1 ./bare",
    "group": "-e {page-faults:u,minor-faults:u}:S -c 1 ./bare",
    "totals-only": f"{FAULTS} --no-thread-counts ./bare",
    "no-build-id": f"{FAULTS} ./bare-without-id",
    "kernel": "-e page-faults -c 1 ./bare",
    "off-cpu": f"{FAULTS} --off-cpu ./bare",
    "kernel-off-cpu-raw": "-e page-faults -c 1 --off-cpu --raw ./bare",
    "clock": "./bare clock",
    "generated": f"{FAULTS} ./bare generated",
    "generated-raw": f"{FAULTS} --raw ./bare generated",
    "python-raw": f"{FAULTS} --raw ./bare python",
    "java-raw": f"{FAULTS} --raw ./bare java",
}
CONVERTED = {
    "unwound": "-i raw.data",
    "unwound-compressed-pipe": "-i raw.data -z -o -",
    "unwound-perf": "-i perfs",
}


def reading_options(form):
    """For the current directory, which is a copy of a release's folder."""
    if form == "archive":
        run("tar", "-xf", "archive.tar.gz")
        return "-i", "archive/perf.data", "--symfs", "archive"
    # A file without a build id is known by its key in the cache.
    if form in ("cached", "no-build-id"):
        return "-i", "generated.data" if form == "cached" else f"{form}.data"
    return "-i", f"{form}.data", "--symfs", "root"


def read(unspool, form):
    """What a version of unspool finds in a recording."""
    options = reading_options(form)

    def ask(*arguments):
        return run(unspool, *arguments, *options)

    def fold(event, weight):
        lines = ask("fold", "-e", event, "--weight", weight).stdout.splitlines()
        return {stack: int(number) for stack, number in (line.rsplit(" ", 1) for line in lines)}

    totals, check = json.loads(ask("stat", "--json").stdout), ask("check", "--json")
    events = totals["events"]
    return {"stat": totals, "methods": json.loads(check.stdout)["methods"],
            "warnings": check.stderr.count("warning"),
            "samples": {event["name"]: fold(event["name"], "samples") for event in events},
            "periods": {event["name"]: fold(event["name"], "period") for event in events
                        if event["period_sum"] != event["samples"]}}


def start(*command, **options):
    # Without random addresses, a stack has no gap for a raw recording to copy.
    return subprocess.Popen(["setarch", "-R", *map(str, command)], env=ENVIRONMENT, **options)


def finish(process):
    if process.wait(60) != 0:
        sys.exit(f"{process.args} failed")


def write(unspool, command, form, arguments):
    words = arguments.split()
    with open(f"{form}.data" if "-" in words else os.devnull, "wb") as output:
        finish(start(unspool, command, *["-o", f"{form}.data"] * ("-" not in words), *words,
                     stdin=subprocess.DEVNULL, stdout=output))


def let_it_work(process):
    """Sends the first of the two bytes that the program waits for."""
    time.sleep(1)
    os.write(process.stdin.fileno(), b"\n")
    time.sleep(1)


def record_mishaps(unspool):
    record = unspool, "record", *FAULTS.split(), "-o"
    with start("./bare", stdin=subprocess.PIPE) as program:
        time.sleep(1)
        recorder = start(*record, "attached.data", "-p", program.pid)
        let_it_work(program)
    finish(recorder)

    with start(*record, "killed.data", "./bare", stdin=subprocess.PIPE) as recorder:
        let_it_work(recorder)
        recorder.kill()
        recorder.wait()

    with start(*record, "lost.data", "-m", "128K", "./bare", stdin=subprocess.PIPE) as recorder:
        time.sleep(1)
        recorder.send_signal(signal.SIGSTOP)
        let_it_work(recorder)
        recorder.send_signal(signal.SIGCONT)


def enter_neutral_home():
    run("hostname", "demo")
    run("mount", "-t", "tmpfs", "tmpfs", "/tmp")
    HOME.mkdir()
    os.chdir(HOME)
    os.environ["XDG_CACHE_HOME"] = ENVIRONMENT["XDG_CACHE_HOME"]
    # No running kernel has this build id, so names can come only from the recording.
    Path("notes").write_bytes(struct.pack("<III4s20s", 4, 20, 3, b"GNU", bytes(range(20))))
    run("mount", "--bind", "notes", "/sys/kernel/notes")
    build("plain_uname.c", "-shared", "-fPIC", output="plain_uname.so")
    for name, style in ("bare", "sha1"), ("bare-without-id", "none"):
        build("bare_x86_64.c", "-nostdlib", "-static", "-fno-ident", "-fno-stack-protector",
              "-fno-stack-clash-protection", "-fno-ipa-icf", "-fno-ipa-cp",
              f"-Wl,--build-id={style},-z,noseparate-code,-z,norelro", output=name)
    while os.spawnlp(os.P_NOWAIT, "true", "true") < 1000:  # the program wants four digits
        os.wait()


def keep(unspool, folder):
    enter_neutral_home()
    for form, arguments in RECORDED.items():
        write(unspool, "record", form, arguments)
    record_mishaps(unspool)
    finish(start("perf", "record", *FAULTS.split(), "--call-graph", "dwarf", "--no-bpf-event",
                 "--no-buildid-cache", "-m", "8M", "-o", "perfs", "./bare",
                 stdin=subprocess.DEVNULL))
    for form, arguments in CONVERTED.items():
        write(unspool, "unwind", form, arguments)
    finish(start(unspool, "archive", "-i", "generated.data", "-o", "archive.tar.gz"))

    for path in HOME / "bare", *HOME.glob("jit-*.dump"), *HOME.parent.glob("perf-*.map"):
        copy = Path("root", *path.parts[1:])
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, copy)
    Path("bare-without-id").unlink()
    shutil.copytree("root", folder / "root", copy_function=shutil.copyfile)
    shutil.copytree("cache", folder / "cache", copy_function=shutil.copyfile,
                    ignore=shutil.ignore_patterns("*.derived-*"))
    for path in *Path().glob("*.data"), Path("archive.tar.gz"):
        shutil.copyfile(path, folder / path.name)
    forms = *sorted(path.stem for path in Path().glob("*.data")), "archive", "cached"
    (folder / "expected.json").write_text(
        json.dumps({form: read(unspool, form) for form in forms}, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    binary = Path(sys.argv[1]).resolve()
    target = RECORDINGS / run(binary, "--version").stdout.split()[-1]
    if target.exists():
        sys.exit(f"{target} exists, and a release's recordings are never replaced")
    if any(path.is_relative_to("/tmp") for path in (binary, TESTS)):
        sys.exit("/tmp is hidden while recording, so unspool and its sources must lie elsewhere")
    if os.getpid() != 1:
        os.execlp("unshare", "unshare", "--uts", "--mount", "--pid", "--fork", "--mount-proc",
                  sys.executable, "-B", *sys.argv)
    keep(binary, target)
