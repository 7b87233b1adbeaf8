// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/unit.h"

#include "symbols/demangle.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 1000,
    JUMP_SIZE_MAX = 7,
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
    uint64_t discarded_end; // the records of discarded code may reach from 0 to here

    Dwarf_Die *unit;
    struct cursor line_program;
    size_t next_hit;                // the first that is not below the last row of the line program
    VEC(struct source_frame) files; // by index, once they are needed
};

static uint32_t number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    return dwarf_formudata(attribute, &number) == 0 ? number : 0;
}

static struct scope *function_of(const struct walk *walk, uint32_t scope)
{
    while (walk->scopes.items[scope].outer != NO_ID)
        scope = walk->scopes.items[scope].outer;
    return &walk->scopes.items[scope];
}

static bool can_claim(struct walk *walk, Dwarf_Die *function, uint64_t start, struct hit *hit)
{
    const struct query *query = hit->query;
    // gold gives a discarded function its offset in its section for an address.
    if (start < walk->discarded_end && start != hit->address - query->result->function_offset)
        return false;
    if (!query->is_twin || hit->is_undescribed)
        return !hit->is_undescribed;
    const char *name = dwarf_names_of(walk->context->names, function);
    if (name && name_is_core_of(name, query->frames[0].function))
        return true;
    // To go on looking would take a search of every unit.
    hit->is_undescribed = query->has_one_description;
    walk->unplaced -= hit->is_undescribed;
    return false;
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
            if (hit->scope == from && (from != NO_ID || can_claim(walk, die, start, hit))) {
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

// A caller's address is the last byte of its call, or of its jump. clang gives only the first byte
// of a jump.
static void note_callee(struct walk *walk, Dwarf_Die *site, uint32_t scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    Dwarf_Die callee;
    bool has_end = dwarf_formaddr(dwarf_attr(site, DW_AT_call_return_pc, &attribute)
                                      ?: dwarf_attr(site, DW_AT_low_pc, &attribute),
                                  &address) == 0;
    if ((!has_end && dwarf_formaddr(dwarf_attr(site, DW_AT_call_pc, &attribute), &address) != 0) ||
        !dwarf_formref_die(dwarf_attr(site, DW_AT_call_origin, &attribute)
                               ?: dwarf_attr(site, DW_AT_abstract_origin, &attribute),
                           &callee))
        return;
    uint64_t first = has_end ? address - 1 : address + 1;
    uint64_t end = has_end ? address : address + JUMP_SIZE_MAX;
    const hits *wanted = walk->wanted;
    size_t next = FIRST_NOT_BELOW(wanted, first);
    for (size_t i = next; i < wanted->count && wanted->items[i].address < end &&
                          wanted->items[i].address == wanted->items[next].address;
         i++) {
        const struct hit *hit = &wanted->items[i];
        if (hit->scope != NO_ID && function_of(walk, hit->scope) == function_of(walk, scope) &&
            (has_end || !hit->query->result->callee))
            hit->query->result->callee = dwarf_names_of(walk->context->names, &callee);
    }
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
        else if ((tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) &&
                 walk->context->options->want_callees)
            note_callee(walk, die, scope);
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

static struct source_frame describe_file(struct walk *walk, const char *path, uint32_t file)
{
    struct arena *arena = walk->context->arena;
    const char *directory = dwarf_unit_directory(walk->unit);
    // libdw has already joined some paths to the directory, which may itself be relative.
    bool is_full = path[0] == '/' || !directory || g_str_has_prefix(path, directory);
    const uint8_t *md5 = line_program_md5(walk->line_program, file);
    return (struct source_frame){
        .file =
            arena_adopt(arena, is_full ? g_strdup(path) : g_build_filename(directory, path, NULL)),
        .md5 = md5 ? arena_adopt(arena, g_memdup2(md5, MD5_SIZE)) : NULL,
    };
}

// Line 0 is the compiler's way to say that the code belongs to no one line.
static struct source_frame source_line(struct walk *walk, uint32_t file, uint32_t line)
{
    Dwarf_Files *files;
    if (!line || dwarf_getsrcfiles(walk->unit, &files, NULL) != 0)
        return (struct source_frame){0};
    struct source_frame frame = {0};
    const char *path = dwarf_filesrc(files, file, NULL, NULL);
    if (path) {
        vec_extend_to(&walk->files, (size_t)file + 1);
        if (!walk->files.items[file].file)
            walk->files.items[file] = describe_file(walk, path, file);
        frame = walk->files.items[file];
    }
    frame.line = line;
    return frame;
}

uint32_t dwarf_sequence_fit(Dwarf_Die *function, const struct line_row *row)
{
    Dwarf_Attribute file, line;
    uint32_t declared = number_of(dwarf_attr_integrate(function, DW_AT_decl_line, &line));
    if (!declared || row->first_line < declared ||
        (dwarf_attr_integrate(function, DW_AT_decl_file, &file) && file.cu == function->cu &&
         number_of(&file) != row->first_file))
        return FIT_POOR;
    return UINT32_MAX - (row->first_line - declared);
}

static void note_row(void *context, const struct line_row *row)
{
    struct walk *walk = context;
    const hits *wanted = walk->wanted;
    size_t i = walk->next_hit;
    if ((i && wanted->items[i - 1].address >= row->start) ||
        (i < wanted->count && wanted->items[i].address < row->start))
        walk->next_hit = i = FIRST_NOT_BELOW(wanted, row->start);
    for (; i < wanted->count && wanted->items[i].address < row->end; i++) {
        struct hit *hit = &wanted->items[i];
        uint32_t fit = hit->query->is_twin && hit->scope != NO_ID
                           ? dwarf_sequence_fit(&function_of(walk, hit->scope)->die, row)
                           : FIT_POOR;
        if (fit > hit->fit)
            *hit = (struct hit){hit->address, hit->query, hit->scope, hit->is_undescribed,
                                row->file,    row->line,  fit};
        else if (fit == hit->fit && (hit->file != row->file || hit->line != row->line))
            hit->line = 0;
    }
}

static bool find_lines(struct walk *walk)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Files *files;
    const struct dwarf_file *file = walk->context->file;
    if (!dwarf_attr(walk->unit, DW_AT_stmt_list, &attribute))
        return true;
    if (dwarf_formudata(&attribute, &offset) != 0 ||
        dwarf_getsrcfiles(walk->unit, &files, NULL) != 0)
        return false;
    walk->line_program = elf_section_bytes(elf_find_section(file->sections->elf, ".debug_line"));
    cursor_take(&walk->line_program, offset);
    return line_program_run(walk->line_program, file->code_start, note_row, walk);
}

static struct source_frame line_of_call(struct walk *walk, Dwarf_Die *call)
{
    Dwarf_Attribute file, line;
    if (!walk->context->options->want_lines || !dwarf_attr(call, DW_AT_call_file, &file))
        return (struct source_frame){0};
    return source_line(walk, number_of(&file), number_of(dwarf_attr(call, DW_AT_call_line, &line)));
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
    struct source_frame frame = source_line(walk, hit->file, hit->line);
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

static uint64_t find_discarded_end(const struct dwarf_file *file, Dwarf_Die *unit)
{
    uint64_t furthest = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;)
        if (start < file->code_start)
            furthest = MAX(furthest, end);
    return furthest;
}

bool dwarf_unit_resolve(const struct unit_context *context, Dwarf_Die *unit, Dwarf_Die *entries,
                        hits *wanted)
{
    struct walk walk = {context, wanted, .unplaced = wanted->count, .unit = unit};
    walk.discarded_end = find_discarded_end(context->file, unit);
    walk_children(&walk, entries, NO_ID, 0);
    // Most entries are within types and other functions, but few functions are.
    if (walk.unplaced) {
        walk.searches_everywhere = true;
        walk.furthest = NULL;
        walk_children(&walk, entries, NO_ID, 0);
    }
    if (context->options->want_lines && !find_lines(&walk))
        walk.met_damage = true;
    VEC_FOREACH(hit, wanted)
        if (hit->scope != NO_ID || !hit->query->is_twin)
            fill_query(&walk, hit);
    vec_free(&walk.scopes);
    vec_free(&walk.files);
    return !walk.met_damage;
}
