// SPDX-License-Identifier: GPL-3.0-or-later
// Profiles that are built while samples still arrive, and viewed one event at a time.
#include "profile/build.h"
#include "profile/lookup.h"
#include "tests/unit/unit.h"
#include "views/callers.h"
#include "views/check.h"
#include "views/diff.h"
#include "views/export/export.h"
#include "views/flame.h"
#include "views/fold.h"
#include "views/report.h"

#define CODE UINT64_C(0xffffffffc0000000)

enum {
    LOOK_AFTER = 2 // samples
};

// The events, by index.
enum {
    CLOCK,
    FAULTS
};

// The functions, by their place in CODE.
enum {
    MAIN,
    READ,
    WRITE,
    COPY,
    UNMAPPED
};

typedef void view_function(const struct profile *profile, uint32_t event, FILE *stream);

struct feed {
    struct source source;
    struct block block;
    struct cursor unread;
    struct sink inner;
    struct collector *collector;
    int samples;
    void (*look)(struct collector *collector); // after LOOK_AFTER samples; or NULL
};

static void put_function(GByteArray *stream, int number, const char name[8])
{
    size_t start = record_begin(stream, PERF_RECORD_KSYMBOL, 0);
    bytes_put_u64(stream, CODE + 16 * number);
    bytes_put_u64(stream, 16);
    bytes_put(stream, name, 8);
    record_end(stream, start);
}

static GByteArray *new_stream(void)
{
    GByteArray *stream = g_byte_array_new();
    put_function(stream, MAIN, (char[8]){"main"});
    put_function(stream, READ, (char[8]){"read"});
    put_function(stream, WRITE, (char[8]){"write"});
    put_function(stream, COPY, (char[8]){"copy"});
    return stream;
}

// The period is ten times the time. The chain starts at the leaf, and ends with MAIN, or else with
// UNMAPPED for a user stack that is incomplete.
static void put_sample(GByteArray *stream, uint32_t event, uint64_t tid, uint64_t time,
                       const int *chain)
{
    size_t callees = 0;
    while (chain[callees] != MAIN && chain[callees] != UNMAPPED)
        callees++;
    bool is_whole = chain[callees] == MAIN;
    const uint64_t fields[] = {
        event + 1,          tid << 32 | tid, time, 10 * time, callees + (is_whole ? 2 : 3),
        PERF_CONTEXT_KERNEL};
    size_t start = record_begin(stream, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    bytes_put(stream, fields, sizeof fields);
    for (size_t i = 0; i < callees + is_whole; i++)
        bytes_put_u64(stream, CODE + 16 * chain[i] + 8);
    if (!is_whole) {
        bytes_put_u64(stream, PERF_CONTEXT_USER);
        bytes_put_u64(stream, 0x1000);
    }
    record_end(stream, start);
}

static struct error *next_record(struct source *source, struct record *record)
{
    struct feed *feed = (struct feed *)source;
    record_parse(&feed->unread, &feed->block, record);
    return NULL;
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct feed *feed = context;
    TRY(feed->inner.sample(feed->collector, unwound));
    if (++feed->samples == LOOK_AFTER && feed->look)
        feed->look(feed->collector);
    return NULL;
}

static struct error *take_record(void *context, const struct record *record,
                                 const struct task *task)
{
    struct feed *feed = context;
    return feed->inner.record(feed->collector, record, task);
}

static void collect(const GByteArray *stream, void (*on_the_way)(struct collector *collector),
                    void (*at_the_end)(struct collector *collector))
{
    OWNED(recording) *recording = recording_new();
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                                                  PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                                                  PERF_SAMPLE_CALLCHAIN};
    recording_add_id(recording, recording_add_event(recording, &attr, "cpu-clock"), CLOCK + 1);
    attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    recording_add_id(recording, recording_add_event(recording, &attr, "page-faults"), FAULTS + 1);

    struct feed feed = {.source = {recording, .next = next_record},
                        .block.references = 1,
                        .unread = cursor_over(stream->data, stream->len),
                        .look = on_the_way};
    const struct load_options options = {.want_timeline = true, .pipeline.symfs = "/nonexistent"};
    OWNED(pipeline) *pipeline = pipeline_new(&feed.source, &options.pipeline);
    OWNED(collector) *collector = feed.collector = collector_new(pipeline, &options);
    feed.inner = collector_sink(collector);
    assert_null(pipeline_run(
        pipeline, &(struct sink){.sample = take_sample, .record = take_record, .context = &feed}));
    assert_true(feed.samples > LOOK_AFTER);
    at_the_end(collector);
}

static struct profile *build(struct collector *collector, struct selection selection)
{
    struct profile *profile = NULL;
    uint32_t event;
    assert_null(profile_build(collector, &selection, &profile, &event));
    return profile;
}

static char *show(view_function *view, const struct profile *profile, uint32_t event)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    view(profile, event, stream);
    fclose(stream);
    return text;
}

static void check_folded(const struct profile *profile, uint32_t event, const char *expected)
{
    g_autofree char *text = show(fold_print, profile, event);
    assert_string_equal(text, expected);
}

static void check(struct collector *collector, struct selection selection, const char *expected)
{
    OWNED(profile) *profile = build(collector, selection);
    check_folded(profile, CLOCK, expected);
}

static void select_early(struct collector *collector)
{
    g_autoptr(GRegex) hide = g_regex_new("read", 0, 0, NULL);
    check(collector, (struct selection){.hide = hide}, ":1;main_[k] 30\n");
    check(collector, (struct selection){0}, ":1;main_[k];read_[k] 30\n");
}

static void select_late(struct collector *collector)
{
    g_autoptr(GRegex) focus = g_regex_new("write", 0, 0, NULL);
    check(collector, (struct selection){.focus = focus}, ":2;main_[k];write_[k] 30\n");
    check(collector, (struct selection){.filter.tids = {(int32_t[]){1}, 1, 1}},
          ":1;main_[k];read_[k] 70\n");
    check(collector,
          (struct selection){.weigh_samples = true, .filter = {.start_time = 2, .end_time = 3}},
          ":1;main_[k];read_[k] 1\n:2;main_[k];write_[k] 1\n");
    check(collector, (struct selection){0}, ":1;main_[k];read_[k] 70\n:2;main_[k];write_[k] 30\n");
}

static void every_selection_sees_all_that_has_come(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) stream = new_stream();
    put_sample(stream, CLOCK, 1, 1, (int[]){READ, MAIN});
    put_sample(stream, CLOCK, 1, 2, (int[]){READ, MAIN});
    put_sample(stream, CLOCK, 2, 3, (int[]){WRITE, MAIN});
    put_sample(stream, CLOCK, 1, 4, (int[]){READ, MAIN});
    collect(stream, select_early, select_late);
}

static void show_report(const struct profile *profile, uint32_t event, FILE *stream)
{
    report_print(profile, event, &(struct report_options){.keys = {{KEY_SYMBOL}, 1}}, stream);
}

static void show_check(const struct profile *profile, uint32_t event, FILE *stream)
{
    check_print(profile, event, 0, FORMAT_JSON, stream);
}

static void show_flame(const struct profile *profile, uint32_t event, FILE *stream)
{
    flame_svg_print(profile, event, "title", stream);
}

static void show_diff(const struct profile *profile, uint32_t event, FILE *stream)
{
    const struct run runs[] = {{"before", profile, event}, {"after", profile, event}};
    OWNED(comparison) *comparison = comparison_new(runs, 2, false, -1);
    diff_print(comparison, FORMAT_TEXT, 0, stream);
    diff_flame_print(comparison, stream);
    diff_chart_print(comparison, stream);
}

static void show_calls(const struct profile *profile, uint32_t event, FILE *stream)
{
    static const char *const names[] = {"read", "copy"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree bool *matches = NULL;
        struct error *absence = lookup_function(profile, event, names[i], &matches);
        if (absence) {
            fputs(absence->message, stream);
            error_free(absence);
            continue;
        }
        const struct callers_query query = {names[i], matches, .by_site = true};
        callers_print(profile, event, &query, &(struct callers_options){.is_callers = true},
                      stream);
        callers_print(profile, event, &query, &(struct callers_options){0}, stream);
    }
}

static void view_in_turn(struct collector *collector)
{
    OWNED(profile) *both = build(collector, (struct selection){.all_events = true});
    check_folded(both, CLOCK, ":1;main_[k];read_[k] 10\n:2;main_[k];write_[k] 40\n");
    check_folded(both, FAULTS,
                 ":1;main_[k];read_[k] 20\n"
                 ":1;main_[k];read_[k];copy_[k] 30\n"
                 ":2;[incomplete: frame pointers only];[unknown];copy_[k] 70\n");
    assert_int_equal(both->events.items[FAULTS].incomplete, 1);

    static view_function *const views[] = {show_report, show_check,       show_flame,
                                           show_diff,   show_calls,       export_callgrind,
                                           export_dot,  export_speedscope};
    for (uint32_t event = CLOCK; event <= FAULTS; event++) {
        OWNED(profile) *alone =
            build(collector, (struct selection){.event = both->events.items[event].name});
        for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
            g_autofree char *text = show(views[i], both, event);
            g_autofree char *expected = show(views[i], alone, event);
            g_autofree char *other = show(views[i], both, !event);
            assert_string_equal(text, expected);
            assert_string_not_equal(text, other);
        }
    }
}

// The events share one stack. Only the faults have a callee of read, and an incomplete stack.
static void a_view_of_one_event_shows_nothing_of_another(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) stream = new_stream();
    put_sample(stream, CLOCK, 1, 1, (int[]){READ, MAIN});
    put_sample(stream, FAULTS, 1, 2, (int[]){READ, MAIN});
    put_sample(stream, FAULTS, 1, 3, (int[]){COPY, READ, MAIN});
    put_sample(stream, CLOCK, 2, 4, (int[]){WRITE, MAIN});
    put_sample(stream, FAULTS, 2, 7, (int[]){COPY, UNMAPPED});
    collect(stream, NULL, view_in_turn);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_selection_sees_all_that_has_come),
        cmocka_unit_test(a_view_of_one_event_shows_nothing_of_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
