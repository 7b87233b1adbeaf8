"""record -d, and the views by data, cache level, address and CPU."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

import synthetic
from harness import build, fold, need, perf_record, record, run, unspool
from recording import need_root, ordinary_user, recorder, started, wait_until

# The ring holds every sample of the run, however late the recorder comes.
EVERY_FAULT = ("-d", "-e", "page-faults", "-c", "1", "-m", "64M")
# By the program's own functions: the kernel and the loader touch some of the same data.
TOUCHED = {"prices": 150, "weights": 50, "presets": 8, "library_table": 16, "inherited": 6,
           "[heap]": 7, "[stack]": 25, "[anon]": 9 + 4, "index.db": 11}


def report(*arguments):
    return json.loads(unspool("report", "--json", *arguments).stdout)


def by(key, *arguments):
    return {row[key]: row["self"] for row in report("--sort", key, *arguments)["rows"]}


def touched(*arguments):
    return by("data", "--focus", "^touch$", *arguments)


def tables(*flags, **options):
    need_root()
    return (build("tables.c", "-g", *flags, **options),
            build("tables.c", "-shared", "-fPIC", "-DLIBRARY", *flags[:1], output="libtable.so"))


def callers_of_touch(*arguments):
    rows = json.loads(unspool("callers", "touch", "--json", *arguments).stdout)["rows"]
    return {row["symbol"]: row["total"] for row in rows if row["depth"] == 1}


def test_two_arrays_split_75_to_25_with_their_callers():
    record(*EVERY_FAULT, tables()[0])
    assert touched() == {"prices": 150, "weights": 50}
    assert callers_of_touch("--data", "prices") == {"read_prices": 100, "guess_prices": 50}
    assert callers_of_touch("--data", "weights") == {"set_weights": 50}
    assert fold("--data", "weights", "--data", "prices").total() == 200
    addresses = sorted(int(address, 16) for address in by("addr", "--data", "weights"))
    assert addresses == list(range(addresses[0], addresses[0] + 50 * 4096, 4096))


def on_one_cpu():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def test_an_ordinary_user_gets_the_same_split():
    with ordinary_user() as users_unspool:
        users_unspool("record", "-d", "-e", "page-faults", "-c", "10", build("tables.c"),
                      preexec_fn=on_one_cpu)
        assert touched() == {"prices": 150, "weights": 50}


@pytest.mark.parametrize("linker, flag", [("bfd", "-pie"), ("bfd", "-no-pie"), ("lld", "-pie"),
                                          ("mold", "-pie")])
def test_every_kind_of_memory_is_named(linker, flag):
    need(f"ld.{linker}")
    record(*EVERY_FAULT, *tables(f"-fuse-ld={linker}", flag))
    assert touched() == TOUCHED
    assert "[unknown]" not in by("data", "--focus", "^main$")


def test_perfs_recordings_give_the_same():
    perf_record(*EVERY_FAULT, *tables())
    assert touched() == TOUCHED


def test_variables_keep_their_names_without_the_files():
    program, library = tables()
    record(*EVERY_FAULT, program, library)
    unspool("archive", "-o", "bundle.tar")
    program.unlink()
    library.unlink()
    assert touched() == TOUCHED
    shutil.rmtree("cache")
    run("tar", "xf", "bundle.tar")
    assert touched("--symfs", "bundle") == TOUCHED


def test_the_variables_of_a_stripped_program_go_by_its_name():
    program, _ = tables()
    run("strip", program)
    record(*EVERY_FAULT, program)
    found = by("data")
    assert 200 <= found["tables"] < 220 and "prices" not in found


FAULTS = ("-d", "-e", "page-faults", "-c", "1")
VARIABLES = {"advised", "sealed", "bystander", "counted"}


def named_by(function):
    """So far, in the growing recording."""
    result = unspool("report", "--json", "--sort", "data", "--focus", function, status=None)
    return {row["data"] for row in json.loads(result.stdout or '{"rows": []}')["rows"]}


def touch_until(process, condition):
    def has_come():
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.readline() == "done\n"
        return condition()

    wait_until(has_come)


def test_data_is_followed_through_mremap_and_mprotect():
    with recorder(*FAULTS, build("moving_data.c", "-fno-ipa-icf")) as process:
        touch_until(process, lambda: "[anon]" in named_by("touch_over_nothing"))
        touch_until(process, lambda: "[anon]" in named_by("touch_over_file"))
        touch_until(process, lambda: named_by("touch_variable") >= VARIABLES)
        assert "[anon]" not in named_by("touch_variable")


def test_the_variables_of_a_running_process_are_named():
    with started(build("moving_data.c", "-fno-ipa-icf")) as program:
        assert program.stdout.readline() == "done\n"
        with recorder(*FAULTS, "-p", program.pid):
            touch_until(program, lambda: named_by("touch_variable") >= VARIABLES)
            assert "[anon]" not in named_by("touch_variable")


def test_a_file_loses_its_name_once_other_memory_has_come():
    def mapping(start, size, path, time):
        body = synthetic.words(1 << 32 | 1, start, size, 0) + synthetic.padded(path)
        return synthetic.sideband(1, body, 1, time, synthetic.USER | 1 << 13)

    def access(time, address):
        return synthetic.record(9, synthetic.words(1, 0x1000, 1 << 32 | 1, time, address, 1, 0),
                                synthetic.USER)

    records = [mapping(0x10000, 0x8000, "/data/in.bin", 1), access(2, 0x10000),
               mapping(0x17000, 0x1000, "//anon", 3), access(4, 0x10000), access(5, 0x17000)]
    Path("perf.data").write_bytes(synthetic.as_file(records, [synthetic.attr(extra_fields=1 << 3)]))
    assert by("data") == {"in.bin": 1, "[unknown]": 1, "[anon]": 1}


def test_views_of_data_pick_the_event_that_has_addresses():
    record("-d", "-e", "cpu-clock/period=10000/,page-faults/period=5/", "true")
    assert report("--sort", "data")["event"] == "page-faults/period=5/"
    assert "but those of page-faults/period=5/ do" in unspool(
        "report", "--sort", "data", "-e", "cpu-clock", status=1).stderr


def test_samples_are_split_by_cpu():
    record("-e", "page-faults", "-c", "5", "true", preexec_fn=on_one_cpu)
    assert list(by("cpu")) == [max(os.sched_getaffinity(0))]


@pytest.mark.parametrize("recorded, asked, message", [
    ([], ["--sort", "data"], "have no data addresses; 'unspool record -e mem'"),
    ([], ["--data", "prices"], "have no data addresses"),
    (["-d"], ["--sort", "data,level"], "page-faults have no cache levels"),
    (["-d"], ["--weight", "latency"], "page-faults have no latencies"),
    (["-d"], ["--data", "prizes"], "no sample has the data 'prizes'"),
])
def test_what_a_recording_lacks_is_refused(recorded, asked, message):
    record(*recorded, "-e", "page-faults", "-c", "5", "true")
    assert message in unspool("report", *asked, status=1).stderr


def test_levels_equal_perfs_in_a_public_recording():
    path = Path(os.environ.get("UNSPOOL_PERF_DATA", ""), "quipper/perf.data.weight_struct")
    if not path.exists():
        pytest.skip("UNSPOOL_PERF_DATA names no folder")
    document = report("-i", path, "--sort", "level")
    assert document["unit"] == "cycles"
    assert [(row["level"], round(100 * row["self"] / document["weight"], 2), row["samples"])
            for row in document["rows"]] == [
        ("fill buffer", 42.26, 5), ("L3", 29.39, 4), ("L1", 23.88, 4), ("L2", 4.46, 1)]


WEIGHT, DATA_SOURCE, WEIGHT_STRUCT = 1 << 14, 1 << 15, 1 << 24
HIT, MISS, REMOTE = 0x02 << 5, 0x04 << 5, 1 << 37


def write_loads(loads, weight_field=WEIGHT_STRUCT):
    """Each load is a period, a weight and a data source."""
    records = [synthetic.sample(1, time, [0x1000], period=period, tail=synthetic.words(*late))
               for time, (period, *late) in enumerate(loads, 1)]
    attr = synthetic.attr(extra_fields=weight_field | DATA_SOURCE)
    Path("perf.data").write_bytes(synthetic.as_file(records, [attr]))


def test_levels_are_read_in_both_of_the_kernels_encodings():
    sources = {
        HIT | 0x20 << 5: "L2",
        HIT | 0x20 << 5 | 0xf << 33: "L2",
        HIT | 2 << 33: "L2",
        MISS | 0x08 << 5: "L1 miss",
        HIT | 0x80 << 5: "RAM",
        HIT | 0x200 << 5: "remote RAM",
        HIT | 0xd << 33 | REMOTE: "remote RAM",
        HIT | 0x400 << 5: "remote cache",
        HIT | 9 << 33: "CXL",
        0x01 << 5 | 0xf << 33: "[unknown]",
    }
    write_loads((1, 0, source) for source in sources)
    assert by("level") == Counter(sources.values())


@pytest.mark.parametrize("field, other_latencies", [(WEIGHT, 0), (WEIGHT_STRUCT, 7 << 32)])
def test_views_of_data_weigh_by_latency(field, other_latencies):
    l2, ram = HIT | 2 << 33, HIT | 0xd << 33
    write_loads([(period, latency | other_latencies, source) for period, latency, source in
                 [(10, 14, l2), (30, 16, l2), (10, 300, ram)]], field)
    rows = report("--sort", "level")["rows"]
    assert [(row["level"], row["self"], row["latency"]) for row in rows] == [
        ("RAM", 3000, 300), ("L2", 620, 15)]
    assert by("level", "--weight", "period") == {"L2": 40, "RAM": 10}
    assert by("level", "--weight", "samples") == {"L2": 2, "RAM": 1}
    assert report()["weight"] == 50
    assert report("--weight", "latency")["weight"] == 3620
    assert report("--level", "ram")["weight"] == 3000
    assert " 10 cpu-clock" in unspool("script", "--level", "RAM").stdout
    assert "events: cpu_clock_latency" in unspool("export", "--format", "callgrind", "--level",
                                                  "RAM").stdout


def test_latencies_are_not_compared_with_counts():
    write_loads([(10, 0, HIT | 2 << 33)])
    Path("perf.data").rename("plain.data")
    write_loads([(10, 14, HIT | 2 << 33)])
    both = ("diff", "plain.data", "perf.data", "--level", "L2")
    assert "has latencies; give --weight period" in unspool(*both, status=1).stderr
    unspool(*both, "--weight", "period")
