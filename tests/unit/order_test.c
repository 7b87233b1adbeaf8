// SPDX-License-Identifier: GPL-3.0-or-later
// Ordering, on rings that are drained one after the other while time goes on.
#include "perfdata/order.h"
#include "tests/unit/unit.h"

enum {
    RINGS = 5,
    ROUNDS = 200,
};

struct timed_record {
    struct perf_event_header header;
    uint64_t time;
};

struct script {
    struct source source;
    struct block block;
    VEC(struct timed_record) records;
    size_t next;
};

static struct error *next_record(struct source *source, struct record *record)
{
    struct script *script = (struct script *)source;
    record->bytes = NULL;
    if (script->next < script->records.count) {
        struct cursor bytes =
            cursor_over(&script->records.items[script->next++], sizeof(struct timed_record));
        assert_true(record_parse(&bytes, &script->block, record));
    }
    return NULL;
}

static void add_record(struct script *script, uint32_t type, uint64_t time)
{
    vec_push(&script->records, (struct timed_record){{type, 0, sizeof(struct timed_record)}, time});
}

// Returns the number of samples.
static size_t write_script(struct script *script)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    uint64_t now = 1, drained_until[RINGS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        for (int ring = 0; ring < RINGS; ring++) {
            for (now += 10; drained_until[ring] < now; drained_until[ring]++) {
                if (g_rand_int_range(random, 0, 4) == 0)
                    add_record(script, PERF_RECORD_SAMPLE, drained_until[ring] + 1);
            }
        }
        add_record(script, RECORD_FINISHED_ROUND, 0);
    }
    return script->records.count - ROUNDS;
}

static void records_come_in_order_with_ties_unchanged_and_few_waiting(void **state G_GNUC_UNUSED)
{
    OWNED(recording) *recording = recording_new();
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1};
    recording_add_event(recording, &attr, "clock");
    struct script script = {.source = {recording, next_record, .live = NULL},
                            .block.references = 1};
    size_t samples = write_script(&script);

    struct order order = {.source = &script.source};
    struct record previous = {0}, record;
    for (;;) {
        assert_null(order_next(&order, &record));
        if (!record.bytes)
            break;
        block_release(record.block);
        assert_true(script.block.references >= 1 &&
                    script.block.references <= 1 + 2 * RINGS * RINGS * 10);
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        assert_true(record.time > previous.time ||
                    (record.time == previous.time && record.bytes > previous.bytes));
        previous = record;
        samples--;
    }
    order_clear(&order);
    assert_int_equal(samples, 0);
    assert_int_equal(script.block.references, 1);
    vec_free(&script.records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_in_order_with_ties_unchanged_and_few_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
