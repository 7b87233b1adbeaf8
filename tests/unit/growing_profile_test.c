// SPDX-License-Identifier: GPL-3.0-or-later
// Profiles that are built while samples still arrive.
#include "profile/build.h"
#include "tests/unit/unit.h"
#include "views/fold.h"

#define CODE UINT64_C(0xffffffffc0000000)

enum {
    LOOK_AFTER = 2 // samples
};

struct feed {
    struct source source;
    struct block block;
    struct cursor unread;
    struct sink inner;
    struct collector *collector;
    int samples;
};

static void put_function(GByteArray *stream, int number, const char name[8])
{
    size_t start = record_begin(stream, PERF_RECORD_KSYMBOL, 0);
    bytes_put_u64(stream, CODE + 16 * number);
    bytes_put_u64(stream, 16);
    bytes_put(stream, name, 8);
    record_end(stream, start);
}

// Function 0 has called this one.
static void put_sample(GByteArray *stream, uint64_t tid, uint64_t time, int function)
{
    const uint64_t fields[] = {tid << 32 | tid,      time,    10 * time, 3, PERF_CONTEXT_KERNEL,
                               CODE + 16 * function, CODE + 8};
    size_t start = record_begin(stream, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    bytes_put(stream, fields, sizeof fields);
    record_end(stream, start);
}

static struct error *next_record(struct source *source, struct record *record)
{
    struct feed *feed = (struct feed *)source;
    record_parse(&feed->unread, &feed->block, record);
    return NULL;
}

static void check(struct collector *collector, struct selection selection, const char *expected)
{
    OWNED(profile) *profile = NULL;
    uint32_t event;
    assert_null(profile_build(collector, &selection, &profile, &event));
    g_autofree char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fold_print(profile, stream);
    fclose(stream);
    assert_string_equal(text, expected);
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct feed *feed = context;
    TRY(feed->inner.sample(feed->collector, unwound));
    if (++feed->samples == LOOK_AFTER) {
        g_autoptr(GRegex) hide = g_regex_new("read", 0, 0, NULL);
        check(feed->collector, (struct selection){.hide = hide}, ":1;main_[k] 30\n");
        check(feed->collector, (struct selection){0}, ":1;main_[k];read_[k] 30\n");
    }
    return NULL;
}

static struct error *take_record(void *context, const struct record *record,
                                 const struct task *task)
{
    struct feed *feed = context;
    return feed->inner.record(feed->collector, record, task);
}

static void every_selection_sees_all_that_has_come(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) stream = g_byte_array_new();
    put_function(stream, 0, (char[8]){"main"});
    put_function(stream, 1, (char[8]){"read"});
    put_function(stream, 2, (char[8]){"write"});
    put_sample(stream, 1, 1, 1);
    put_sample(stream, 1, 2, 1);
    put_sample(stream, 2, 3, 2);
    put_sample(stream, 1, 4, 1);
    OWNED(recording) *recording = recording_new();
    const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                        PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN};
    recording_add_event(recording, &attr, "ticks");

    struct feed feed = {.source = {recording, .next = next_record},
                        .block.references = 1,
                        .unread = cursor_over(stream->data, stream->len)};
    const struct load_options options = {.want_timeline = true, .pipeline.symfs = "/nonexistent"};
    OWNED(pipeline) *pipeline = pipeline_new(&feed.source, &options.pipeline);
    OWNED(collector) *collector = feed.collector = collector_new(pipeline, &options);
    feed.inner = collector_sink(collector);
    assert_null(pipeline_run(
        pipeline, &(struct sink){.sample = take_sample, .record = take_record, .context = &feed}));
    assert_int_equal(feed.samples, 4);

    g_autoptr(GRegex) focus = g_regex_new("write", 0, 0, NULL);
    check(collector, (struct selection){.focus = focus}, ":2;main_[k];write_[k] 30\n");
    check(collector, (struct selection){.filter.tids = {(int32_t[]){1}, 1, 1}},
          ":1;main_[k];read_[k] 70\n");
    check(collector,
          (struct selection){.weigh_samples = true, .filter = {.start_time = 2, .end_time = 3}},
          ":1;main_[k];read_[k] 1\n:2;main_[k];write_[k] 1\n");
    check(collector, (struct selection){0}, ":1;main_[k];read_[k] 70\n:2;main_[k];write_[k] 30\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_selection_sees_all_that_has_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
