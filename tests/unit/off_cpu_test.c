// SPDX-License-Identifier: GPL-3.0-or-later
// A sample that is held while its thread is away.
#include "record/off_cpu.h"
#include "tests/unit/unit.h"

enum {
    TID = 7,
    DATA_ADDRESS = 0xda7a,
    CPU = 3,
};

static struct record make_record(GByteArray *bytes, const struct event *event, uint32_t type,
                                 uint16_t misc, uint64_t time)
{
    size_t start = record_begin(g_byte_array_set_size(bytes, 0), type, misc);
    bytes_put(bytes, (int32_t[]){TID, TID}, 8);
    bytes_put_u64(bytes, time);
    if (type == PERF_RECORD_SAMPLE)
        bytes_put_u64(bytes, DATA_ADDRESS);
    bytes_put_u64(bytes, CPU);
    if (type == PERF_RECORD_SAMPLE)
        bytes_put_u64(bytes, 1);
    record_end(bytes, start);
    return (struct record){bytes->data, NULL, event, time, type, misc, bytes->len};
}

static void only_time_and_period_change_whatever_lies_between_them(void **state G_GNUC_UNUSED)
{
    const struct event event = {.attr = {.sample_id_all = true,
                                         .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                        PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
                                                        PERF_SAMPLE_PERIOD}};
    g_autoptr(GByteArray) bytes = g_byte_array_new(), written = g_byte_array_new();
    CLEANUP(off_cpu_clear) struct off_cpu off_cpu = {0};
    struct sample sample;

    struct record record = make_record(bytes, &event, PERF_RECORD_SAMPLE, 0, 100);
    assert_true(sample_parse(&record, &sample));
    bytes_put(off_cpu_hold(&off_cpu, &sample), record.bytes, record.size);
    record = make_record(bytes, &event, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, 101);
    off_cpu_observe(&off_cpu, &record, written);
    record = make_record(bytes, &event, PERF_RECORD_SWITCH, 0, 350);
    off_cpu_observe(&off_cpu, &record, written);

    struct cursor stream = cursor_over(written->data, written->len);
    assert_true(record_parse(&stream, NULL, &record));
    record.event = &event;
    assert_true(sample_parse(&record, &sample));
    assert_int_equal(sample.time, 350);
    assert_int_equal(sample.period, 250);
    assert_int_equal(sample.address, DATA_ADDRESS);
    assert_int_equal(sample.cpu, CPU);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_time_and_period_change_whatever_lies_between_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
