// SPDX-License-Identifier: GPL-3.0-or-later
// The view of `check --against`.
#include "views/check.h"

#include "views/json.h"
#include "views/numbers.h"

#include <inttypes.h>

static const char *const kind_keys[AGREEMENT_COUNT] = {"conflict", "theirs_longer", "ours_longer",
                                                       "same"};

static json_t *frame_json(const struct cross_check *check, uint32_t id)
{
    if (id == NO_ID)
        return json_null();
    const struct compared_frame *frame = &check->frames.items[id];
    return json_pack("{ss ss so}", "function", frame->function, "file", frame->file, "address",
                     json_sprintf("%#" PRIx64, frame->address));
}

static json_t *difference_json(const struct cross_check *check, const struct difference *row)
{
    return json_pack(
        "{so si si ss si so s{so ss} s{so ss}}", "time", json_count(row->time), "pid", row->pid,
        "tid", row->tid, "kind", kind_keys[row->kind], "depth", (int)row->depth, "last_shared",
        frame_json(check, row->last_shared), "ours", "next", frame_json(check, row->ours.next),
        "stop", unspool_stop_name(row->ours.stop), "theirs", "next",
        frame_json(check, row->theirs.next), "stop", unspool_stop_name(row->theirs.stop));
}

static void print_json(const struct cross_check *check, size_t limit, FILE *stream)
{
    json_t *document =
        json_pack("{ss so}", "against", check->their_name, "samples", json_count(check->samples));
    for (enum agreement kind = 0; kind < AGREEMENT_COUNT; kind++)
        json_object_set_new(document, kind_keys[kind], json_count(check->counts[kind]));
    json_object_set_new(document, "both_whole", json_count(check->both_whole));
    json_object_set_new(document, "both_whole_but_different",
                        json_count(check->both_whole_but_different));
    json_t *rows = json_array();
    for (size_t i = 0; i < check_rows_shown(check->differences.count, limit); i++)
        json_array_append_new(rows, difference_json(check, &check->differences.items[i]));
    json_object_set_new(document, "rows", rows);
    json_print(document, stream);
}

static void print_totals(const struct cross_check *check, FILE *stream)
{
    OWNED(table) *table = table_new();
    table_add_column(table, "Share", COLUMN_NUMBER);
    table_add_column(table, "Samples", COLUMN_NUMBER);
    table_add_column(table, "Chains", COLUMN_TEXT);
    for (enum agreement kind = AGREEMENT_COUNT; kind-- > 0;) {
        table_add_share(table, check->counts[kind], check->samples);
        table_add_count(table, check->counts[kind]);
        if (kind == AGREEMENT_SAME || kind == AGREEMENT_CONFLICT)
            table_add(table, kind == AGREEMENT_SAME ? "are the same" : "conflict");
        else
            table_add(table, "agree, but %s's goes further",
                      kind == AGREEMENT_OURS_LONGER ? check->our_name : check->their_name);
    }
    table_print(table, stream);
}

static void add_frame(struct table *table, const struct cross_check *check, uint32_t id,
                      const char *otherwise)
{
    if (id == NO_ID)
        table_add(table, "[%s]", otherwise);
    else
        table_add(table, "%s", check->frames.items[id].function);
}

static void print_differences(const struct cross_check *check, size_t limit, FILE *stream)
{
    g_autofree char *ours = g_strconcat("Its caller for ", check->our_name, NULL);
    g_autofree char *theirs = g_strconcat("For ", check->their_name, NULL);
    OWNED(table) *table = table_new();
    table_add_column(table, "Time", COLUMN_NUMBER);
    table_add_column(table, "Thread", COLUMN_NUMBER);
    table_add_column(table, "Last shared frame", COLUMN_TEXT);
    table_add_column(table, ours, COLUMN_TEXT);
    table_add_column(table, theirs, COLUMN_TEXT);
    for (size_t i = 0; i < check_rows_shown(check->differences.count, limit); i++) {
        const struct difference *row = &check->differences.items[i];
        table_add(table, "%" PRIu64 ".%06" PRIu64, row->time / 1000000000,
                  row->time % 1000000000 / 1000);
        table_add(table, "%" PRId32, row->tid);
        add_frame(table, check, row->last_shared, "none");
        add_frame(table, check, row->ours.next, unspool_stop_name(row->ours.stop));
        add_frame(table, check, row->theirs.next, unspool_stop_name(row->theirs.stop));
    }
    fputc('\n', stream);
    table_print(table, stream);
    check_print_omission(check->differences.count, limit, stream);
}

void cross_check_print(const struct cross_check *check, size_t limit, enum table_format format,
                       FILE *stream)
{
    if (format == FORMAT_JSON) {
        print_json(check, limit, stream);
        return;
    }
    print_totals(check, stream);
    if (check->differences.count)
        print_differences(check, limit, stream);
}
