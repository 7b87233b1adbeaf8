// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/annotate_page.h"

#include "views/summary.h"

#include <inttypes.h>

enum {
    SHORT_LISTING = 24, // instructions, which need no summary
    WARM_PERCENT = 1,   // of the function's weight
    HOT_PERCENT = 5,
};

struct table *page_new_table(const struct page *page)
{
    struct table *table = table_new();
    for (size_t i = 0; i < G_N_ELEMENTS(page->columns); i++)
        if (page->columns[i])
            event_columns_add_titles(page->columns[i], table);
    return table;
}

void page_add_weights(const struct page *page, struct table *table, uint32_t account)
{
    const struct row_weight *weights =
        account == NO_ID ? page->nothing : annotation_weights(page->annotation, account);
    for (size_t i = 0; i < G_N_ELEMENTS(page->columns); i++)
        if (page->columns[i])
            event_columns_add_cells(page->columns[i], table, weights);
}

enum style page_style(const struct page *page, uint32_t account)
{
    double share = percent(annotation_heat(page->annotation, account),
                           annotation_heat(page->annotation, WHOLE_ACCOUNT));
    return share >= HOT_PERCENT ? STYLE_RED : share >= WARM_PERCENT ? STYLE_YELLOW : STYLE_PLAIN;
}

char *page_source(const struct page *page, const struct line *line)
{
    return line->file == NO_ID ? NULL
                               : sources_text(page->annotation->sources, line->file, line->number);
}

char *page_location(const struct page *page, const struct line *line)
{
    if (line->file == NO_ID)
        return g_strdup("(no line)");
    return g_strdup_printf(
        "%s:%" PRIu32, basename(sources_path(page->annotation->sources, line->file)), line->number);
}

static void print_heading(const struct annotation *annotation, FILE *stream)
{
    const struct profile *profile = annotation->profile;
    fprintf(stream, "%s\n", annotation->query.name);
    for (size_t i = 0; i < profile->shown.count; i++) {
        const struct row_weight *whole = &annotation_weights(annotation, WHOLE_ACCOUNT)[i];
        const struct profile_event *event = &profile->events.items[profile->shown.items[i]];
        bool as_time = weighs_time(profile, profile->shown.items[i]);
        fprintf(stream, "%s: self %s (%.1f%% of all) in %s %s", event->name,
                format_weight(whole->self, as_time).text, percent(whole->self, event->weight),
                format_count(whole->self_samples).text,
                whole->self_samples == 1 ? "sample" : "samples");
        if (whole->total != whole->self)
            fprintf(stream, "; total %s (%.1f%%) in %s", format_weight(whole->total, as_time).text,
                    percent(whole->total, event->weight), format_count(whole->samples).text);
        fputc('\n', stream);
    }
}

static bool has_columns(const struct annotation *annotation, bool of_totals)
{
    // Several events leave room for one kind of weight only.
    if (annotation->profile->shown.count > 1)
        return of_totals != annotation_goes_by_self(annotation);
    bool has_self = annotation_weights(annotation, WHOLE_ACCOUNT)->self, has_calls = false;
    VEC_FOREACH(weight, &annotation->weights)
        has_calls |= weight->total != weight->self;
    return of_totals ? has_calls || !has_self : has_self;
}

static struct event_columns *new_columns(const struct annotation *annotation, bool of_totals,
                                         uint64_t *wholes)
{
    const struct profile *profile = annotation->profile;
    const struct row_weight *whole = annotation_weights(annotation, WHOLE_ACCOUNT);
    if (!has_columns(annotation, of_totals))
        return NULL;
    for (size_t i = 0; i < profile->shown.count; i++)
        wholes[i] = of_totals ? whole[i].total : whole[i].self;
    return event_columns_new(
        profile, *profile->shown.items,
        &(struct event_columns_options){of_totals ? FIELD_TOTAL_SHARE : FIELD_SELF_SHARE, of_totals,
                                        .hides_zeros = true, .wholes = wholes});
}

static void print_table(const struct table *table, FILE *stream)
{
    if (table) {
        fputc('\n', stream);
        table_print(table, stream);
    }
}

void annotate_print(const struct annotation *annotation, const struct annotate_options *options,
                    FILE *stream)
{
    size_t event_count = annotation->profile->shown.count, shown = 0, all = 0;
    g_autofree uint64_t *wholes = g_new(uint64_t, 2 * event_count);
    g_autofree struct row_weight *nothing = g_new0(struct row_weight, event_count);
    OWNED(event_columns) *selves = new_columns(annotation, false, wholes);
    OWNED(event_columns) *totals = new_columns(annotation, true, wholes + event_count);
    const struct page page = {annotation, options, {selves, totals}, nothing};
    // Only the files that the tables show are read, so the doubts about them come after this.
    OWNED(table) *lines = page_lines(&page);
    OWNED(table) *code = options->only_lines ? NULL : page_code(&page, &shown);
    OWNED(table) *hottest = shown > SHORT_LISTING ? page_hottest_instructions(&page) : NULL;
    VEC_FOREACH(instruction, &annotation->instructions)
        all += instruction->line != NO_ID;

    print_heading(annotation, stream);
    VEC_FOREACH(note, &annotation->notes)
        fprintf(stream, "note: %s\n", *note);
    g_auto(GStrv) doubts = sources_doubts(annotation->sources);
    for (char **doubt = doubts; *doubt; doubt++)
        fprintf(stream, "note: %s\n", *doubt);
    print_table(lines, stream);
    print_table(hottest, stream);
    print_table(code, stream);
    if (code && shown < all)
        summary_print_omission(all - shown, options->min_percent, stream);
    event_columns_print_legend(selves ?: totals, stream);
}
