// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/table.h"

#include "base/text.h"
#include "base/vec.h"
#include "views/numbers.h"

#include <sys/ioctl.h>

enum {
    GAP = 2,
    NARROWEST_TEXT = 12,
    AMPLE_TEXT = 24,
    WIDEST_PADDING = 100, // a longer cell sticks out, so that it does not widen every row
};

struct cell {
    char *text;
    enum style style;
};

struct heading {
    char *text;        // or NULL
    size_t first, end; // of its columns
};

struct table {
    VEC(enum column_kind) columns;
    VEC(struct heading) headings;
    VEC(struct cell) cells; // the titles are the first row
};

struct table *table_new(void)
{
    return g_new0(struct table, 1);
}

void table_free(struct table *table)
{
    VEC_FOREACH(cell, &table->cells)
        g_free(cell->text);
    VEC_FOREACH(heading, &table->headings)
        g_free(heading->text);
    vec_free(&table->headings);
    vec_free(&table->cells);
    vec_free(&table->columns);
    g_free(table);
}

void table_add_column(struct table *table, const char *title, enum column_kind kind)
{
    vec_push(&table->columns, kind);
    vec_push(&table->cells, (struct cell){text_clean(title), STYLE_BOLD});
    if (table->headings.count)
        vec_last(&table->headings).end = table->columns.count;
}

void table_add_heading(struct table *table, const char *heading)
{
    size_t next = table->columns.count;
    vec_push(&table->headings, (struct heading){heading ? text_clean(heading) : NULL, next, next});
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    vec_push(&table->cells, (struct cell){text_clean(text), STYLE_PLAIN});
}

void table_add_count(struct table *table, uint64_t count)
{
    table_add(table, "%s", format_count(count).text);
}

void table_add_share(struct table *table, uint64_t part, uint64_t whole)
{
    table_add(table, "%.1f%%", percent(part, whole));
}

void table_style(struct table *table, enum style style)
{
    vec_last(&table->cells).style = style;
}

static size_t character_width(const char *at)
{
    gunichar c = g_utf8_get_char(at);
    return c < 0x80 ? 1 : g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

// Returns the end of the longest prefix that fits in `limit` columns, and its width.
static const char *measure(const char *text, size_t limit, size_t *width)
{
    for (*width = 0; *text && *width + character_width(text) <= limit;
         text = g_utf8_next_char(text))
        *width += character_width(text);
    return text;
}

// Returns 0 if the stream is no terminal.
static size_t terminal_width(FILE *stream)
{
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col ?: 80 : 0;
}

// The room that a heading's columns leave beside its text, which is negative if they are narrower.
static ptrdiff_t room_beside(const struct heading *heading, const size_t *widths)
{
    size_t needed, spanned = 0;
    measure(heading->text ?: "", WIDEST_PADDING, &needed);
    for (size_t i = heading->first; i < heading->end; i++)
        spanned += widths[i] + (i > heading->first ? GAP : 0);
    return (ptrdiff_t)spanned - (ptrdiff_t)needed;
}

static size_t *choose_widths(const struct table *table, size_t room)
{
    size_t count = table->columns.count, *widths = g_new0(size_t, count);
    size_t total = GAP * (count - 1);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t width;
        measure(table->cells.items[i].text, room ?: WIDEST_PADDING, &width);
        widths[i % count] = MAX(widths[i % count], width);
    }
    VEC_FOREACH(heading, &table->headings) {
        if (heading->end > heading->first)
            widths[heading->first] += MAX(-room_beside(heading, widths), 0);
    }
    for (size_t i = 0; i < count; i++)
        total += widths[i];
    for (; room && total > room; total--) {
        size_t *widest = NULL;
        for (size_t i = 0; i < count; i++)
            if (table->columns.items[i] == COLUMN_TEXT &&
                widths[i] > (widest ? *widest : NARROWEST_TEXT))
                widest = &widths[i];
        if (!widest)
            break;
        --*widest;
    }
    return widths;
}

static void print_headings(const struct table *table, const size_t *widths, FILE *stream)
{
    size_t owed = 0;
    for (size_t i = 0; i < table->headings.items[0].first; i++)
        owed += widths[i] + GAP;
    VEC_FOREACH(heading, &table->headings) {
        if (heading->end == heading->first)
            continue;
        owed += MAX(room_beside(heading, widths), 0);
        if (heading->text) {
            fprintf(stream, "%*s%s", (int)owed, "", heading->text);
            owed = 0;
        }
        owed += GAP;
    }
    fputc('\n', stream);
}

static void print_fitted(const struct table *table, FILE *stream)
{
    static const char *const escapes[] = {
        [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",     [STYLE_RED] = "\033[31m",
        [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
    };
    size_t count = table->columns.count, room = terminal_width(stream);
    bool has_colour = room && !*(g_getenv("NO_COLOR") ?: "") && g_strcmp0(g_getenv("TERM"), "dumb");
    g_autofree size_t *widths = choose_widths(table, room);
    if (table->headings.count)
        print_headings(table, widths, stream);
    size_t owed = 0; // spaces, which are written only if text follows them
    for (size_t i = 0; i < table->cells.count; i++) {
        const struct cell *cell = &table->cells.items[i];
        size_t column = i % count, width;
        const char *end = measure(cell->text, room ? widths[column] : SIZE_MAX, &width);
        if (*end) {
            end = measure(cell->text, widths[column] - 1, &width);
            width++;
        }
        size_t padding = widths[column] - MIN(width, widths[column]);
        size_t before = table->columns.items[column] != COLUMN_TEXT ? padding : 0;
        owed += before;
        if (*cell->text) {
            const char *escape = has_colour ? escapes[cell->style] : NULL;
            fprintf(stream, "%*s%s%.*s%s%s", (int)owed, "", escape ?: "", (int)(end - cell->text),
                    cell->text, *end ? "…" : "", escape ? "\033[0m" : "");
            owed = 0;
        }
        owed += padding - before + GAP;
        if (column == count - 1) {
            fputc('\n', stream);
            owed = 0;
        }
    }
}

static bool needs_spare_room(const struct table *table, size_t room)
{
    g_autofree size_t *widths = choose_widths(table, 0);
    size_t total = 0;
    bool has_spare = false;
    for (size_t i = 0; i < table->columns.count; i++) {
        bool is_text = table->columns.items[i] == COLUMN_TEXT;
        total += (is_text ? MIN(widths[i], AMPLE_TEXT) : widths[i]) + (i ? GAP : 0);
        has_spare |= table->columns.items[i] == COLUMN_SPARE;
    }
    return has_spare && total > room;
}

static struct table *without_spare_columns(const struct table *table)
{
    struct table *narrow = table_new();
    for (size_t i = 0; i < table->cells.count; i++) {
        const struct cell *cell = &table->cells.items[i];
        size_t column = i % table->columns.count;
        VEC_FOREACH(heading, &table->headings) {
            if (heading->first == i && i == column)
                table_add_heading(narrow, heading->text);
        }
        if (table->columns.items[column] == COLUMN_SPARE)
            continue;
        if (i == column)
            table_add_column(narrow, cell->text, table->columns.items[column]);
        else
            vec_push(&narrow->cells, (struct cell){g_strdup(cell->text), cell->style});
    }
    return narrow;
}

void table_print(const struct table *table, FILE *stream)
{
    size_t room = terminal_width(stream);
    OWNED(table) *narrow =
        room && needs_spare_room(table, room) ? without_spare_columns(table) : NULL;
    print_fitted(narrow ?: table, stream);
}

static void print_csv_field(const char *text, bool is_number, FILE *stream)
{
    bool is_quoted = strpbrk(text, is_number ? "\"" : "\",;");
    char first = text[strspn(text, " ")];
    if (is_quoted)
        fputc('"', stream);
    if (!is_number && first && strchr("=+-@", first))
        fputc('\'', stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        if (!is_number || *text != ',')
            fputc(*text, stream);
    }
    if (is_quoted)
        fputc('"', stream);
}

static char *full_title(const struct table *table, size_t column)
{
    const char *title = table->cells.items[column].text;
    VEC_FOREACH(heading, &table->headings) {
        if (heading->text && heading->first <= column && column < heading->end)
            return g_strconcat(heading->text, " ", title, NULL);
    }
    return g_strdup(title);
}

void table_print_csv(const struct table *table, FILE *stream)
{
    size_t column = 0;
    for (size_t i = 0; i < table->cells.count; i++) {
        bool is_number = i > column && table->columns.items[column] != COLUMN_TEXT;
        g_autofree char *title = i == column ? full_title(table, column) : NULL;
        print_csv_field(title ?: table->cells.items[i].text, is_number, stream);
        column = column + 1 < table->columns.count ? column + 1 : 0;
        fputc(column ? ',' : '\n', stream);
    }
}
