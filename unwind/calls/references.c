// SPDX-License-Identifier: LGPL-3.0-or-later
#include "references.h"

#include "unwind/lanes.h"
#include "unwind/module/sections.h"
#include "unwind/tables/go.h"

#include <stdlib.h>

enum {
    LARGEST_FILE = 8 << 20,  // by the sections that are loaded from it
    WIDEST_IMAGE = 64 << 20, // with the gaps between those
    MAX_SECTIONS = 128,
    ANDROID_RELA = SHT_LOOS + 2, // a type of section
    LONGEST_TABLE = 1 << 20,     // in bytes
};

struct references {
    uint64_t start, size; // of all sections
    uint64_t *taken;      // a bit for each of those bytes
    struct far_jump {
        uint32_t from, to; // from `start`
    } * jumps;
    size_t jump_count, jump_capacity;
};

struct section {
    struct region bytes;
    bool is_code, may_hold_pointers, may_hold_distances;
};

struct indexing {
    const struct unspool_module *module;
    struct references *references;
    struct routine text;      // from the first section of code to the last
    struct routine read_only; // the same, with the constant data
    size_t fuel;              // for the tables among the code
    bool has_failed;
    size_t section_count;
    struct section sections[MAX_SECTIONS];
};

static inline void take(struct references *references, uint64_t address)
{
    uint64_t offset = address - references->start;
    if (offset < references->size)
        references->taken[offset / 64] |= UINT64_C(1) << offset % 64;
}

static inline bool is_taken(const struct references *references, uint64_t address)
{
    uint64_t offset = address - references->start;
    return offset < references->size && references->taken[offset / 64] >> offset % 64 & 1;
}

static inline bool take_if_code(struct indexing *indexing, uint64_t address)
{
    bool is_code = routine_contains(indexing->text, address);
    if (is_code)
        take(indexing->references, address);
    return is_code;
}

// These name every function, and nothing calls through them.
static bool describes_frames(const char *name)
{
    return strncmp(name, ".eh_frame", strlen(".eh_frame")) == 0 || strcmp(name, ".sframe") == 0 ||
           strcmp(name, ".gcc_except_table") == 0;
}

static void widen(struct routine *range, const struct region *part)
{
    if (!range->end || part->address < range->start)
        range->start = part->address;
    if (part->address + part->size > range->end)
        range->end = part->address + part->size;
}

// A relocation's addend and an exported symbol's value are aligned words like any other pointer.
static bool list_sections(struct indexing *indexing, struct routine *image)
{
    Elf *elf = indexing->module->elf;
    size_t names, total = 0;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS || !header.sh_size)
            continue;
        struct region bytes = elf_raw_section(elf, &header);
        total += bytes.size;
        if (bytes.size != header.sh_size || total > LARGEST_FILE || bytes.address > UINT32_MAX ||
            indexing->section_count == MAX_SECTIONS)
            return false;
        bool is_code = header.sh_flags & SHF_EXECINSTR;
        indexing->sections[indexing->section_count++] = (struct section){
            bytes, is_code,
            .may_hold_pointers = header.sh_flags & SHF_WRITE || header.sh_type == SHT_RELA ||
                                 header.sh_type == SHT_DYNSYM,
            .may_hold_distances = !is_code && header.sh_type == SHT_PROGBITS &&
                                  !describes_frames(elf_strptr(elf, names, header.sh_name) ?: "")};
        widen(image, &bytes);
        if (is_code)
            widen(&indexing->text, &bytes);
        if (is_code || (header.sh_type == SHT_PROGBITS && !(header.sh_flags & SHF_WRITE)))
            widen(&indexing->read_only, &bytes);
        // Android packs its relocations, so that an addend cannot be told by its bytes.
        if (header.sh_type == ANDROID_RELA)
            return false;
    }
    return indexing->text.end && image->end <= UINT32_MAX &&
           image->end - image->start <= WIDEST_IMAGE;
}

static void add_jump(struct indexing *indexing, struct xref jump)
{
    struct references *references = indexing->references;
    if (references->jump_count == references->jump_capacity) {
        size_t capacity = 2 * references->jump_capacity + 1024;
        struct far_jump *jumps = reallocarray(references->jumps, capacity, sizeof *jumps);
        indexing->has_failed |= !jumps;
        if (!jumps)
            return;
        references->jumps = jumps;
        references->jump_capacity = capacity;
    }
    references->jumps[references->jump_count++] =
        (struct far_jump){jump.from - references->start, jump.to - references->start};
}

static void add_mention(void *context, struct xref mention)
{
    struct indexing *indexing = context;
    if (mention.kind == XREF_JUMP)
        add_jump(indexing, mention);
    else
        take(indexing->references, mention.to);
}

static void read_code(struct indexing *indexing, const struct region *section)
{
    const struct references *references = indexing->references;
    const struct arch *arch = indexing->module->arch;
    const struct code code = {section->address, cursor_over(section->bytes, section->size),
                              .word_size = arch->word_size};
    arch->find_mentions(&code,
                        &(struct mention_search){.to_start = references->start,
                                                 .to_end = references->start + references->size,
                                                 .got = indexing->module->got,
                                                 .visit = add_mention,
                                                 .context = indexing});
}

static void read_pointers(struct indexing *indexing, const struct region *section)
{
    struct cursor words = region_cursor(section, section->address + -section->address % 8);
    while (cursor_left(&words) >= sizeof(uint64_t))
        take(indexing->references, cursor_u64(&words));
}

// Without relocations, an address can be any four bytes: of an instruction, or of a packed struct.
static void read_constants(struct indexing *indexing, const struct region *section)
{
    struct references *references = indexing->references;
    uint64_t first = indexing->read_only.start, last = indexing->read_only.end - 1;
    const uint8_t top = first >> 24, top_span = (last >> 24) - top;
    const uint8_t third = top_span ? 0 : first >> 16;
    const uint8_t third_span = top_span ? UINT8_MAX : (uint8_t)(last >> 16) - third;
    struct cursor rest = cursor_over(section->bytes, section->size);
    for (; cursor_left(&rest) >= LANE_COUNT + sizeof(uint32_t); cursor_take(&rest, LANE_COUNT)) {
        lanes fits = (lanes)((lanes_at(rest.at + 2) - third <= third_span) &
                             (lanes_at(rest.at + 3) - top <= top_span));
        for (unsigned places = lanes_bits(fits); places; places &= places - 1)
            take(references,
                 cursor_u32(&(struct cursor){rest.at + __builtin_ctz(places), rest.end, false}));
    }
    for (; cursor_left(&rest) >= sizeof(uint32_t); cursor_take(&rest, 1))
        take(references, cursor_u32(&(struct cursor){rest.at, rest.end, false}));
}

// A distance counts from its own place or from the start of its table. That is where a run of
// distances begins, or an address that is taken. The last of those may only seem to be.
static void read_distances(struct indexing *indexing, const struct region *section)
{
    const struct routine text = indexing->text;
    uint64_t at = section->address + -section->address % sizeof(int32_t);
    uint64_t run = at, table = at, earlier_table = at;
    struct cursor words = region_cursor(section, at);
    for (; cursor_left(&words) >= sizeof(int32_t); at += sizeof(int32_t)) {
        int32_t distance = (int32_t)cursor_u32(&words);
        if (is_taken(indexing->references, at)) {
            earlier_table = table;
            table = at;
        }
        if (at + distance - text.start >= text.end - text.start + LONGEST_TABLE) {
            run = at + sizeof distance;
            continue;
        }
        take_if_code(indexing, at + distance);
        take_if_code(indexing, table + distance);
        take_if_code(indexing, earlier_table + distance);
        take_if_code(indexing, run + distance);
    }
}

// Assembly may keep a table of distances among its code, at any address that is taken.
static void read_distances_in_code(struct indexing *indexing, const struct region *section)
{
    struct routine rest = {section->address, section->address + section->size};
    for (; (rest.start = references_next_taken(indexing->references, rest)) < rest.end;
         rest.start++) {
        struct cursor entries = region_cursor(section, rest.start);
        while (indexing->fuel && cursor_left(&entries) >= sizeof(int32_t)) {
            int32_t distance = (int32_t)cursor_u32(&entries);
            if (!distance || !take_if_code(indexing, rest.start + distance))
                break;
            indexing->fuel--;
        }
    }
}

static void read_data(struct indexing *indexing)
{
    for (size_t i = 0; i < indexing->section_count; i++)
        if (indexing->sections[i].may_hold_pointers)
            read_pointers(indexing, &indexing->sections[i].bytes);
}

static void read_all(struct indexing *indexing)
{
    const struct section *end = indexing->sections + indexing->section_count;
    for (const struct section *section = indexing->sections; section < end; section++) {
        if (section->is_code)
            read_code(indexing, &section->bytes);
    }
    read_data(indexing);
    for (const struct section *section = indexing->sections; section < end; section++)
        if (indexing->module->has_absolute_addresses)
            read_constants(indexing, &section->bytes);
    for (const struct section *section = indexing->sections; section < end; section++) {
        if (section->is_code)
            read_distances_in_code(indexing, &section->bytes);
        else if (section->may_hold_distances)
            read_distances(indexing, &section->bytes);
    }
    take(indexing->references, indexing->module->entry);
}

static void free_references(void *data)
{
    struct references *references = data;
    free(references->taken);
    free(references->jumps);
    free(references);
}

static void *make_index(struct unspool_module *module, void (*read)(struct indexing *))
{
    struct indexing indexing = {.module = module};
    struct routine image = {0};
    if (!list_sections(&indexing, &image))
        return NULL;
    struct references *references = indexing.references = calloc(1, sizeof *references);
    if (!references)
        return NULL;
    references->start = image.start;
    references->size = indexing.fuel = image.end - image.start;
    references->taken = calloc(references->size / 64 + 1, sizeof *references->taken);
    if (references->taken)
        read(&indexing);
    if (references->taken && indexing.fuel && !indexing.has_failed)
        return references;
    free_references(references);
    return NULL;
}

static void *load_pointers(struct unspool_module *module)
{
    return make_index(module, read_data);
}

static void *load_references(struct unspool_module *module)
{
    return make_index(module, read_all);
}

bool module_has_pointer_to(struct unspool_module *module, uint64_t address)
{
    const struct references *pointers =
        module_part(module, PART_POINTERS, load_pointers, free_references);
    return pointers && is_taken(pointers, address);
}

// Go finds methods by their distance from the start of its code.
const struct references *module_references(struct unspool_module *module)
{
    if (!module->arch->find_mentions || go_text_start(module))
        return NULL;
    return module_part(module, PART_REFERENCES, load_references, free_references);
}

uint64_t references_next_taken(const struct references *references, struct routine range)
{
    for (uint64_t offset = range.start - references->start;
         offset < references->size && references->start + offset < range.end;
         offset = (offset | 63) + 1) {
        uint64_t bits = references->taken[offset / 64] >> offset % 64;
        if (bits) {
            uint64_t found = references->start + offset + __builtin_ctzll(bits);
            return found < range.end ? found : range.end;
        }
    }
    return range.end;
}

void module_find_jumps_into(struct unspool_module *module, const struct references *references,
                            struct routine range, void (*visit)(void *context, struct xref jump),
                            void *context)
{
    const uint64_t reach = NEAR_JUMP + 16; // a distance counts from the end of its instruction
    const struct code nearby =
        code_between(module_code(module, range.start),
                     range.start > reach ? range.start - reach : 0, range.end + reach);
    module->arch->find_mentions(&nearby,
                                &(struct mention_search){range.start, range.end, .is_near = true,
                                                         .visit = visit, .context = context});
    uint64_t base = references->start;
    for (size_t i = 0; i < references->jump_count; i++) {
        const struct far_jump *jump = &references->jumps[i];
        if (base + jump->to - range.start < range.end - range.start)
            visit(context, (struct xref){base + jump->from, base + jump->to, XREF_JUMP});
    }
}
