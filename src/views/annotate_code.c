// SPDX-License-Identifier: GPL-3.0-or-later
// The tables of instructions: the hottest, and the listing with source lines and brackets for
// loops.
#include "annotation/excerpts.h"
#include "views/annotate_page.h"
#include "views/numbers.h"

#include <inttypes.h>

enum {
    LANES = 4, // for loops within loops; those further out get no bracket
    DEEPEST_INDENT = 6,
    MNEMONIC_WIDTH = 7,
    HOTTEST_INSTRUCTIONS = 5,
};

struct bracket {
    const struct loop *loop;
    unsigned lane; // 0 is the nearest to the code
};

struct code_table {
    const struct page *page;
    const struct annotation *annotation;
    struct table *table;
    VEC(struct bracket) brackets; // of the current excerpt
    unsigned lane_count;
    VEC(uint32_t) chain; // the lines above the last instruction, outermost first
    size_t chain_shown;  // so many of those have had their row
    size_t shown;        // instructions
};

static int compare_lengths(const void *first, const void *second)
{
    const struct loop *left = ((const struct bracket *)first)->loop;
    const struct loop *right = ((const struct bracket *)second)->loop;
    return COMPARE(left->last - left->first, right->last - right->first) ?: COMPARE(left, right);
}

static bool is_shown(const struct code_table *code, const struct excerpt *excerpt, uint32_t id)
{
    return excerpt->first <= id && id <= excerpt->last &&
           code->annotation->instructions.items[id].line != NO_ID;
}

// Short loops get the inner lanes.
static void choose_brackets(struct code_table *code, const struct excerpt *excerpt)
{
    code->brackets.count = code->lane_count = 0;
    for (uint32_t i = 0; i < excerpt->piece->loop_count; i++) {
        const struct loop *loop = &code->annotation->loops.items[excerpt->piece->first_loop + i];
        if (is_shown(code, excerpt, loop->first) && is_shown(code, excerpt, loop->last))
            vec_push(&code->brackets, (struct bracket){loop, 0});
    }
    vec_sort(&code->brackets, compare_lengths);
    VEC_FOREACH(bracket, &code->brackets) {
        for (const struct bracket *inner = code->brackets.items; inner < bracket; inner++)
            if (inner->loop->first <= bracket->loop->last &&
                bracket->loop->first <= inner->loop->last)
                bracket->lane = MAX(bracket->lane, inner->lane + 1);
        code->lane_count = MIN(MAX(code->lane_count, bracket->lane + 1), LANES);
    }
}

// For the row of an instruction, or else for a row just above it.
static void add_margin(const struct code_table *code, uint32_t id, bool is_instruction)
{
    const struct loop *lanes[LANES] = {0};
    VEC_FOREACH(bracket, &code->brackets)
        if (bracket->lane < LANES && bracket->loop->first + !is_instruction <= id &&
            id <= bracket->loop->last)
            lanes[bracket->lane] = bracket->loop;
    g_autoptr(GString) margin = g_string_new(NULL);
    bool has_turned = false;
    for (unsigned lane = code->lane_count; lane-- > 0;) {
        const struct loop *loop = lanes[lane];
        bool is_top = loop && is_instruction && id == loop->first;
        bool is_bottom = loop && is_instruction && id == loop->last;
        g_string_append(margin, is_top       ? "┌"
                                : is_bottom  ? "└"
                                : loop       ? "│"
                                : has_turned ? "─"
                                             : " ");
        has_turned |= is_top || is_bottom;
    }
    bool is_target = is_instruction && code->annotation->instructions.items[id].is_jump_target;
    g_string_append(margin, is_target ? ">" : has_turned ? "─" : " ");
    table_add(code->table, "%s", g_strchug(margin->str));
    table_style(code->table, STYLE_DIM);
}

// A row without weights or an address, above the instruction `id`.
static void add_remark(const struct code_table *code, uint32_t id, const char *text,
                       enum style style)
{
    page_add_weights(code->page, code->table, NO_ID);
    table_add(code->table, "%s", "");
    add_margin(code, id, false);
    table_add(code->table, "%s", text);
    table_style(code->table, style);
}

// Returns how many of the chain's outer lines stay as they were.
static size_t move_to_line(struct code_table *code, uint32_t innermost)
{
    const struct line *lines = code->annotation->lines.items;
    size_t known = code->chain.count, depth = 0, kept = 0;
    for (uint32_t line = innermost; line != NO_ID; line = lines[line].caller)
        depth++;
    vec_extend_to(&code->chain, depth);
    code->chain.count = depth;
    for (uint32_t line = innermost; depth-- > 0; line = lines[line].caller) {
        if (depth < known && code->chain.items[depth] == line)
            kept = MAX(kept, depth + 1);
        code->chain.items[depth] = line;
    }
    return kept;
}

static bool starts_heavy_run(const struct code_table *code, uint32_t first, uint32_t last)
{
    const struct instruction *instructions = code->annotation->instructions.items;
    for (uint32_t id = first; id <= last && instructions[id].line == instructions[first].line; id++)
        if (page_style(code->page, instructions[id].account) != STYLE_PLAIN)
            return true;
    return false;
}

static void add_line(const struct code_table *code, uint32_t id, const struct line *line,
                     const char *text, size_t indent)
{
    g_autofree char *location = page_location(code->page, line);
    g_autoptr(GString) row = g_string_new(NULL);
    g_string_printf(row, "%*s%s", 2 * (int)MIN(indent, DEEPEST_INDENT), "", location);
    if (text)
        g_string_append_printf(row, "  %s", text + strspn(text, " "));
    if (line->caller != NO_ID)
        g_string_append_printf(row, "  [%s]", line->function);
    add_remark(code, id, row->str, STYLE_GREEN);
}

// Shows the lines that differ from those of the last instruction, from the outermost in. The calls
// between the outermost and the innermost would bury the code, so only heavy code gets them.
static void add_source(struct code_table *code, uint32_t id, uint32_t last)
{
    const struct line *lines = code->annotation->lines.items;
    uint32_t innermost = code->annotation->instructions.items[id].line;
    bool is_first = !code->chain.count;
    if (!is_first && vec_last(&code->chain) == innermost)
        return;
    size_t kept = move_to_line(code, innermost), depth = code->chain.count;
    kept = MIN(MIN(kept, code->chain_shown), depth - 1);
    bool is_heavy = starts_heavy_run(code, id, last);
    code->chain_shown = is_heavy ? depth : MAX(kept, 1);
    for (size_t i = 0, indent = 0; i < depth; i++) {
        const struct line *line = &lines[code->chain.items[i]];
        bool is_between = i && i + 1 < depth;
        if (is_between && i >= code->chain_shown)
            continue;
        g_autofree char *text = page_source(code->page, line);
        if (is_between && !text)
            continue;
        if (i >= kept && (i || line->file != NO_ID || !is_first))
            add_line(code, id, line, text, indent);
        indent++;
    }
}

static void describe_jump(const struct code_table *code, const struct piece *piece, uint32_t id,
                          GString *row)
{
    const struct annotation *annotation = code->annotation;
    g_string_append(row, annotation->instructions.items[id].jumps_to > id ? " ↓" : " ↑");
    for (uint32_t i = 0; i < piece->loop_count; i++) {
        const struct loop *loop = &annotation->loops.items[piece->first_loop + i];
        uint64_t heat = annotation_heat(annotation, loop->account);
        if (loop->last == id)
            g_string_append(row, "  loop");
        if (loop->last == id && heat)
            g_string_append_printf(row, ", %.1f%%",
                                   percent(heat, annotation_heat(annotation, WHOLE_ACCOUNT)));
    }
}

static void spell(const struct piece *piece, const struct instruction *instruction, GString *row)
{
    const char *text = instruction->text;
    if (text) {
        int length = strcspn(text, " ");
        g_string_append_printf(row, "%-*.*s%s", text[length] ? MNEMONIC_WIDTH : 0, length, text,
                               text + length);
    } else {
        g_string_append_printf(row, "+0x%" PRIx64, instruction->address - piece->start);
    }
    if (instruction->remark)
        g_string_append_printf(row, " <%s>", instruction->remark);
}

static void add_instruction(struct code_table *code, const struct piece *piece, uint32_t id)
{
    const struct instruction *instruction = &code->annotation->instructions.items[id];
    g_autoptr(GString) row = g_string_new("    ");
    spell(piece, instruction, row);
    if (instruction->jumps_to != NO_ID)
        describe_jump(code, piece, id, row);

    page_add_weights(code->page, code->table, instruction->account);
    table_add(code->table, "%" PRIx64, instruction->address);
    table_style(code->table, STYLE_DIM);
    add_margin(code, id, true);
    table_add(code->table, "%s", row->str);
    table_style(code->table, page_style(code->page, instruction->account));
    code->shown++;
}

static void add_title(const struct code_table *code, const struct excerpt *excerpt)
{
    const struct annotation *annotation = code->annotation;
    const struct piece *piece = excerpt->piece;
    g_autoptr(GString) title = g_string_new(piece->is_host ? "inlined in " : "");
    g_string_append(title, piece->name);
    if (excerpt->first != piece->first)
        g_string_append_printf(title, "+0x%" PRIx64,
                               annotation->instructions.items[excerpt->first].address -
                                   piece->start);
    g_string_append_printf(title, " (%s)", piece->object->name);
    // Totals do not add up where there is recursion.
    if (annotation_goes_by_self(annotation) && excerpt->heat)
        g_string_append_printf(title, ": %.1f%%",
                               percent(excerpt->heat, annotation_heat(annotation, WHOLE_ACCOUNT)));
    if (code->shown)
        add_remark(code, excerpt->first, "", STYLE_PLAIN);
    add_remark(code, excerpt->first, title->str, STYLE_BOLD);
}

static void add_excerpt(struct code_table *code, const struct excerpt *excerpt)
{
    choose_brackets(code, excerpt);
    add_title(code, excerpt);
    code->chain.count = 0;
    for (uint32_t id = excerpt->first, skipped = 0; id <= excerpt->last; id++) {
        if (!is_shown(code, excerpt, id)) {
            skipped += code->chain.count > 0;
            continue;
        }
        if (skipped) {
            g_autofree char *gap =
                g_strdup_printf("    (%" PRIu32 " not of this function)", skipped);
            add_remark(code, id, gap, STYLE_DIM);
            skipped = 0;
        }
        add_source(code, id, excerpt->last);
        add_instruction(code, excerpt->piece, id);
    }
}

struct table *page_code(const struct page *page, size_t *shown)
{
    struct code_table code = {page, page->annotation, .table = page_new_table(page)};
    table_add_column(code.table, "Address", COLUMN_NUMBER);
    table_add_column(code.table, "", COLUMN_NUMBER);
    table_add_column(code.table, "Code", COLUMN_TEXT);
    CLEANUP(vec_cleanup) excerpts found = {0};
    excerpts_find(page->annotation, page->options->min_percent, &found);
    VEC_FOREACH(excerpt, &found)
        add_excerpt(&code, excerpt);
    *shown = code.shown;
    vec_free(&code.brackets);
    vec_free(&code.chain);
    return code.table;
}

struct candidate {
    const struct piece *piece;
    const struct instruction *instruction;
};

static int compare_candidates(const void *first, const void *second, void *annotation)
{
    const struct candidate *left = first, *right = second;
    return annotation_compare(annotation, left->instruction->account, right->instruction->account);
}

struct table *page_hottest_instructions(const struct page *page)
{
    const struct annotation *annotation = page->annotation;
    OWNED_VEC(struct candidate) hot = {0};
    VEC_FOREACH(piece, &annotation->pieces)
        for (uint32_t id = piece->first; id < piece->first + piece->count; id++)
            if (annotation_heat(annotation, annotation->instructions.items[id].account))
                vec_push(&hot, (struct candidate){piece, &annotation->instructions.items[id]});
    if (!hot.count)
        return NULL;
    qsort_r(hot.items, hot.count, sizeof *hot.items, compare_candidates, (void *)annotation);
    hot.count = MIN(hot.count, HOTTEST_INSTRUCTIONS);

    struct table *table = page_new_table(page);
    table_add_column(table, "Address", COLUMN_NUMBER);
    table_add_column(table, "Hottest instructions", COLUMN_TEXT);
    table_add_column(table, "", COLUMN_TEXT);
    VEC_FOREACH(each, &hot) {
        const struct line *line = &annotation->lines.items[each->instruction->line];
        g_autofree char *location = page_location(page, line);
        g_autoptr(GString) row = g_string_new(NULL);
        spell(each->piece, each->instruction, row);
        page_add_weights(page, table, each->instruction->account);
        table_add(table, "%" PRIx64, each->instruction->address);
        table_style(table, STYLE_DIM);
        table_add(table, "%s", row->str);
        table_style(table, page_style(page, each->instruction->account));
        table_add(table, "%s", line->file == NO_ID ? "" : location);
        table_style(table, STYLE_DIM);
    }
    return table;
}
