// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/unit.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 1000
};

// A function, or a call that was inlined into the scope `outer`.
struct scope {
    Dwarf_Die die;
    uint32_t outer;
    bool is_described, is_piece;
    const char *function;
    struct source_frame caller; // without its function
};

struct walk {
    const struct unit_context *context;
    hits *wanted;
    size_t unplaced; // hits that no function has claimed
    VEC(struct scope) scopes;
    bool searches_everywhere;
    const void *furthest; // a damaged entry may point backward
    bool met_damage;

    Dwarf_Die *unit;
    GHashTable *paths; // from libdw's string to ours
};

static uint32_t number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    return dwarf_formudata(attribute, &number) == 0 ? number : 0;
}

// Moves the hits that the entry covers from one scope to another, and returns their number.
static size_t move_hits(struct walk *walk, Dwarf_Die *die, uint32_t from, uint32_t to)
{
    size_t moved = 0;
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
        if (start < walk->context->file->code_start)
            continue;
        for (size_t i = FIRST_NOT_BELOW(walk->wanted, start);
             i < walk->wanted->count && walk->wanted->items[i].address < end; i++) {
            struct hit *hit = &walk->wanted->items[i];
            if (hit->scope == from) {
                hit->scope = to;
                moved++;
            }
        }
    }
    walk->met_damage |= next < 0;
    return moved;
}

static void walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, unsigned depth);

static size_t enter_scope(struct walk *walk, Dwarf_Die *die, uint32_t outer, unsigned depth)
{
    size_t moved = move_hits(walk, die, outer, walk->scopes.count);
    if (moved)
        walk_children(walk, die,
                      vec_push(&walk->scopes, (struct scope){.die = *die, .outer = outer}), depth);
    return moved;
}

static void visit(struct walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth)
{
    int tag = dwarf_tag(die);
    if (scope != NO_ID) {
        if (tag == DW_TAG_inlined_subroutine)
            enter_scope(walk, die, scope, depth);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                 tag == DW_TAG_catch_block)
            walk_children(walk, die, scope, depth);
        return;
    }
    size_t claimed = tag == DW_TAG_subprogram ? enter_scope(walk, die, NO_ID, depth) : 0;
    walk->unplaced -= claimed;
    if (walk->searches_everywhere || tag == DW_TAG_namespace || tag == DW_TAG_module) {
        walk->furthest = claimed ? die->addr : walk->furthest;
        walk_children(walk, die, NO_ID, depth);
    }
}

static void walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
    Dwarf_Die child;
    int end = depth < DEPTH_MAX ? dwarf_child(parent, &child) : -1;
    for (; !end && child.addr > walk->furthest; end = dwarf_siblingof(&child, &child)) {
        walk->furthest = child.addr;
        visit(walk, &child, scope, depth + 1);
        if (scope == NO_ID && !walk->unplaced)
            return;
    }
    walk->met_damage |= end <= 0;
}

// When gcc splits a function and inlines the piece back, it describes a call of the function from
// the very place where that is declared.
static bool is_piece_of_outer(struct walk *walk, struct scope *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Die *die = &scope->die;
    struct dwarf_names *names = walk->context->names;
    return number_of(dwarf_attr(die, DW_AT_call_line, &attribute)) ==
               number_of(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute)) &&
           number_of(dwarf_attr(die, DW_AT_call_column, &attribute)) ==
               number_of(dwarf_attr_integrate(die, DW_AT_decl_column, &attribute)) &&
           dwarf_names_of(names, die) ==
               dwarf_names_of(names, &walk->scopes.items[scope->outer].die);
}

static const char *full_path(struct walk *walk, const char *path)
{
    char *full = path ? g_hash_table_lookup(walk->paths, path) : NULL;
    if (path && !full) {
        const char *directory = dwarf_unit_directory(walk->unit);
        // libdw has already joined some paths to the directory, which may itself be relative.
        bool is_full = path[0] == '/' || !directory || g_str_has_prefix(path, directory);
        full = arena_adopt(walk->context->arena,
                           is_full ? g_strdup(path) : g_build_filename(directory, path, NULL));
        g_hash_table_insert(walk->paths, (void *)path, full);
    }
    return full;
}

static struct source_frame line_at(struct walk *walk, uint64_t address)
{
    Dwarf_Line *row =
        walk->context->options->want_lines ? dwarf_getsrc_die(walk->unit, address) : NULL;
    int line = 0;
    dwarf_lineno(row, &line);
    return (struct source_frame){.file = full_path(walk, dwarf_linesrc(row, NULL, NULL)),
                                 .line = line};
}

static struct source_frame line_of_call(struct walk *walk, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    if (!walk->context->options->want_lines || dwarf_getsrcfiles(walk->unit, &files, NULL) != 0 ||
        !dwarf_attr(call, DW_AT_call_file, &attribute))
        return (struct source_frame){0};
    const char *path = dwarf_filesrc(files, number_of(&attribute), NULL, NULL);
    return (struct source_frame){.file = full_path(walk, path),
                                 .line = number_of(dwarf_attr(call, DW_AT_call_line, &attribute))};
}

// Many hits share a scope.
static void describe_call(struct walk *walk, struct scope *scope)
{
    if (scope->is_described)
        return;
    scope->is_described = true;
    scope->is_piece = is_piece_of_outer(walk, scope);
    scope->caller = line_of_call(walk, &scope->die);
    if (walk->context->options->want_inlines)
        scope->function = dwarf_names_of(walk->context->names, &scope->die);
}

static void fill_query(struct walk *walk, const struct hit *hit)
{
    const struct unit_context *context = walk->context;
    struct query *query = hit->query;
    VEC(struct source_frame) frames = {0};
    struct source_frame frame = line_at(walk, hit->address);
    struct scope *scope = hit->scope == NO_ID ? NULL : &walk->scopes.items[hit->scope];
    for (; scope && scope->outer != NO_ID; scope = &walk->scopes.items[scope->outer]) {
        describe_call(walk, scope);
        if (scope->is_piece)
            continue;
        frame.function = scope->function;
        if (frame.function)
            vec_push(&frames, frame);
        frame = scope->caller;
    }
    frame.function = query->frames[0].function;
    if (!frame.function && scope)
        frame.function = dwarf_names_of(context->names, &scope->die);
    if (!frames.count) {
        query->frames[0] = frame;
        return;
    }
    vec_push(&frames, frame);
    query->result->frames = query->frames = arena_adopt(context->arena, frames.items);
    query->result->frame_count = frames.count;
}

bool dwarf_unit_resolve(const struct unit_context *context, Dwarf_Die *unit, Dwarf_Die *entries,
                        hits *wanted)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    struct walk walk = {context, wanted, .unplaced = wanted->count, .unit = unit, .paths = paths};
    walk_children(&walk, entries, NO_ID, 0);
    // Most entries are within types and other functions, but few functions are.
    if (walk.unplaced) {
        walk.searches_everywhere = true;
        walk.furthest = NULL;
        walk_children(&walk, entries, NO_ID, 0);
    }
    Dwarf_Lines *lines;
    if (context->options->want_lines && dwarf_hasattr(unit, DW_AT_stmt_list))
        walk.met_damage |= dwarf_getsrclines(unit, &lines, &(size_t){0}) != 0;
    VEC_FOREACH(hit, wanted)
        fill_query(&walk, hit);
    vec_free(&walk.scopes);
    return !walk.met_damage;
}
