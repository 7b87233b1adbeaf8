// SPDX-License-Identifier: GPL-3.0-or-later
#include "annotation/listing.h"

#include "annotation/code.h"
#include "base/text.h"
#include "perfdata/kernel_notes.h"
#include "profile/lookup.h"

// What is known of a name from the symbolizer.
struct name {
    const char *shown;
    bool is_wanted;
};

struct listing {
    struct annotation *annotation;
    struct symbols *symbols;
    struct site *sites;
    size_t site_count;
    const struct object *object;
    size_t first_piece;
    struct binary *binary; // or NULL
    struct idmap name_index, line_index, scope_index;
    VEC(struct name) names;
};

static const struct frame *frame_at(const struct listing *listing, const struct site *site)
{
    return &listing->annotation->profile->frames.items[site->frame];
}

static const struct function *function_at(const struct listing *listing, const struct site *site)
{
    return &listing->annotation->profile->functions.items[frame_at(listing, site)->function];
}

static void G_GNUC_PRINTF(2, 3) add_note(struct listing *listing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    vec_push(&listing->annotation->notes, profile_string(listing->annotation->profile, note));
}

static struct name name_of(struct listing *listing, const char *raw)
{
    uint32_t id = idmap_intern(&listing->name_index, (uintptr_t)raw, 0, listing->names.count);
    if (id == listing->names.count) {
        struct annotation *annotation = listing->annotation;
        const char *full = profile_string(annotation->profile, raw);
        vec_push(&listing->names, (struct name){annotation_name(annotation, raw),
                                                name_answers_to(full, annotation->query.name)});
    }
    return listing->names.items[id];
}

static uint32_t intern_line(struct listing *listing, uint32_t caller,
                            const struct source_frame *frame)
{
    struct annotation *annotation = listing->annotation;
    struct line line = {
        .caller = caller,
        .file = frame->file ? sources_add(annotation->sources, listing->binary, frame) : NO_ID,
        .number = frame->file ? frame->line : 0,
        .function = name_of(listing, frame->function).shown,
    };
    uint32_t scope = idmap_intern(&listing->scope_index, (uintptr_t)line.function, caller,
                                  listing->scope_index.count);
    uint32_t id = idmap_intern(&listing->line_index, (uint64_t)line.file << 32 | line.number, scope,
                               annotation->lines.count);
    if (id == annotation->lines.count) {
        line.account = annotation_add_account(annotation);
        vec_push(&annotation->lines, line);
    }
    return id;
}

// Of functions that were folded into one, each has lines of its own.
static const struct resolution *choose_twin(struct listing *listing, const struct resolution *place)
{
    for (size_t i = 0; place->twins && place->aliases[i]; i++)
        for (uint32_t j = 0; j < place->twins[i].frame_count; j++)
            if (name_of(listing, place->twins[i].frames[j].function).is_wanted)
                return &place->twins[i];
    return place;
}

// In a host, the lines start at the outermost inlined call of the function, and there may be none.
static uint32_t line_at(struct listing *listing, const struct resolution *place, bool is_host)
{
    place = choose_twin(listing, place);
    uint32_t line = NO_ID;
    for (uint32_t i = place->frame_count; i-- > 0;)
        if (!is_host || line != NO_ID || name_of(listing, place->frames[i].function).is_wanted)
            line = intern_line(listing, line, &place->frames[i]);
    return line;
}

static void place_sites(struct listing *listing)
{
    struct annotation *annotation = listing->annotation;
    struct site *site = listing->sites, *end = site + listing->site_count;
    for (size_t id = listing->first_piece; id < annotation->pieces.count; id++) {
        struct piece *piece = &annotation->pieces.items[id];
        piece->object = listing->object;
        piece->is_host = true;
        for (uint32_t i = piece->first; i < piece->first + piece->count; i++) {
            for (; site < end && (i + 1 == annotation->instructions.count ||
                                  site->address < annotation->instructions.items[i + 1].address);
                 site++) {
                site->piece = id;
                site->instruction = i;
                piece->is_host &= frame_at(listing, site)->is_inlined;
            }
        }
    }
}

// Names all the instructions in one pass over the debug information.
static void add_lines_from_file(struct listing *listing, struct image *image)
{
    struct annotation *annotation = listing->annotation;
    size_t first = annotation->pieces.items[listing->first_piece].first;
    size_t count = annotation->instructions.count - first;
    struct instruction *instructions = annotation->instructions.items;
    g_autofree uint64_t *addresses = g_new(uint64_t, count);
    g_autofree struct resolution *places = g_new0(struct resolution, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = instructions[first + i].address;
    symbols_name_addresses(listing->symbols, image, true, addresses, count, places);
    for (size_t id = listing->first_piece; id < annotation->pieces.count; id++) {
        struct piece *piece = &annotation->pieces.items[id];
        piece->name = code_name(annotation, image, &places[piece->first - first]);
        for (uint32_t i = piece->first; i < piece->first + piece->count; i++)
            instructions[i].line = line_at(listing, &places[i - first], piece->is_host);
    }
}

// The first at the address of a place that has been named; or NULL.
static const struct site *site_at(const struct listing *listing, const struct resolution *place)
{
    size_t next = first_not_below(listing->sites, listing->site_count, sizeof *listing->sites,
                                  place->address);
    return place->frames && next < listing->site_count &&
                   listing->sites[next].address == place->address
               ? &listing->sites[next]
               : NULL;
}

// Other functions may have had the same addresses at other times.
static void add_generated_lines(struct listing *listing)
{
    symbols_add_generated_lines(listing->symbols);
    for (uint32_t id = 0; id < symbols_place_count(listing->symbols); id++) {
        const struct resolution *place = symbols_resolution(listing->symbols, id);
        const struct site *site = site_at(listing, place);
        if (site && symbols_kind(listing->symbols, id) == CODE_JIT &&
            name_of(listing, place->frames->function).is_wanted)
            listing->annotation->instructions.items[site->instruction].line =
                intern_line(listing, NO_ID, place->frames);
    }
}

// What was hit is the function's, whatever else is known of it.
static void claim_the_rest(struct listing *listing)
{
    struct annotation *annotation = listing->annotation;
    for (const struct site *site = listing->sites; site < listing->sites + listing->site_count;
         site++) {
        const struct function *function = function_at(listing, site);
        struct instruction *instruction = &annotation->instructions.items[site->instruction];
        struct piece *piece = &annotation->pieces.items[site->piece];
        piece->name = piece->name ?: function->name;
        if (instruction->line == NO_ID)
            instruction->line =
                intern_line(listing, NO_ID, &(struct source_frame){.function = function->name});
    }
}

static bool is_at_site(const struct listing *listing, const struct resolution *place)
{
    if (!site_at(listing, place) || !build_id_equal(&place->build_id, &listing->object->build_id))
        return false;
    g_autofree char *path = text_clean(place->object_path);
    return g_str_equal(path, listing->object->path);
}

// A profile has one object for all the files that had one path and no build id. This gives NULL if
// several of those ran the function.
static struct binary *find_binary(const struct listing *listing)
{
    struct binary *found = NULL;
    for (uint32_t place = 0; place < symbols_place_count(listing->symbols); place++) {
        struct binary *binary = symbols_binary(listing->symbols, place);
        if (!binary || binary == found ||
            !is_at_site(listing, symbols_resolution(listing->symbols, place)))
            continue;
        if (found && !listing->object->build_id.size)
            return NULL;
        if (!found || binary_state(found) != BINARY_FOUND)
            found = binary;
    }
    return found;
}

static struct image *open_kernel(struct listing *listing)
{
    bool is_module = !g_str_equal(listing->object->path, KERNEL_PATH);
    uint64_t slide;
    struct image *image = is_module ? NULL : symbols_open_kernel(listing->symbols, &slide);
    if (!image) {
        add_note(listing, "no instructions for %s: %s", listing->object->name,
                 is_module ? "the code of modules and BPF programs is not read"
                           : "a recording does not hold the kernel's code; name the kernel's "
                             "uncompressed file, with its symbols, with --vmlinux");
        return NULL;
    }
    for (size_t i = 0; i < listing->site_count; i++)
        listing->sites[i].address -= slide;
    listing->binary = image->binary;
    add_note(listing, "the kernel patches its code as it runs, so some instructions may differ");
    return image;
}

// If the code is not at hand, this says why and gives NULL.
static struct image *open_code(struct listing *listing)
{
    enum function_kind kind = function_at(listing, listing->sites)->kind;
    if (kind == FUNCTION_KERNEL)
        return open_kernel(listing);
    listing->binary = find_binary(listing);
    struct image *image = listing->binary ? image_open(listing->binary) : NULL;
    if (!image)
        add_note(listing, "no instructions for %s: %s", listing->object->name,
                 kind == FUNCTION_JIT
                     ? "the code was generated as the program ran, and is in no file"
                 : listing->binary ? binary_problem(listing->binary) ?: "it cannot be read"
                 : listing->object->path[0] == '/'
                     ? "several files without a build id had its path; choose one with --pid"
                     : "no file is known to have been mapped there");
    return image;
}

void listing_add(struct annotation *annotation, struct symbols *symbols, struct site *sites,
                 size_t count)
{
    struct listing listing = {annotation,
                              symbols,
                              sites,
                              count,
                              &annotation->profile->objects.items[sites->object],
                              .first_piece = annotation->pieces.count};
    size_t first_line = annotation->lines.count;
    OWNED(image) *image = open_code(&listing);
    code_add_pieces(annotation, symbols, image, sites, count);
    place_sites(&listing);
    if (image)
        add_lines_from_file(&listing, image);
    else if (function_at(&listing, sites)->kind == FUNCTION_JIT)
        add_generated_lines(&listing);
    claim_the_rest(&listing);

    bool has_lines = false;
    for (size_t i = first_line; i < annotation->lines.count; i++)
        has_lines |= annotation->lines.items[i].file != NO_ID;
    if (image && !has_lines)
        add_note(&listing, "no source lines in %s: build it with -g, or install its debug file",
                 listing.object->name);
    idmap_clear(&listing.name_index);
    idmap_clear(&listing.line_index);
    idmap_clear(&listing.scope_index);
    vec_free(&listing.names);
}
