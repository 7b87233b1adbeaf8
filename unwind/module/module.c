// SPDX-License-Identifier: LGPL-3.0-or-later
// Opens a module, and loads its parts when a walk first needs them.
#include "module.h"

#include "sections.h"
#include "unwind/arch/x86/analysis.h"

#include <errno.h>
#include <stdlib.h>

static bool needs_libraries(const struct unspool_module *module, const GElf_Phdr *dynamic)
{
    struct region bytes = elf_segment_bytes(module->elf, dynamic);
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    while (cursor_left(&cursor)) {
        struct cursor entry = cursor_split(&cursor, 2 * module->arch->word_size);
        if (cursor_u32(&entry) == DT_NEEDED)
            return true;
    }
    return false;
}

static void read_segments(struct unspool_module *module, uint64_t entry)
{
    bool has_interpreter = false, has_libraries = false, has_data = false;
    GElf_Phdr segment;
    for (int index = 0; elf_next_segment(module->elf, &index, &segment);) {
        struct region bytes = elf_segment_bytes(module->elf, &segment);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            module->segments[module->segment_count++] =
                (struct text_segment){bytes, segment.p_offset};
        if (segment.p_type == PT_GNU_EH_FRAME)
            module->eh_frame_header = bytes;
        has_interpreter |= segment.p_type == PT_INTERP;
        has_libraries |= segment.p_type == PT_DYNAMIC && needs_libraries(module, &segment);
        has_data |= segment.p_type == PT_LOAD && segment.p_flags & PF_W;
    }
    // Libraries and the vDSO may name an entry too, but no process starts there.
    if (has_interpreter || (has_data && !has_libraries))
        module->entry = entry;
}

struct unspool_module *unspool_module_open(Elf *elf, const struct unspool_module_options *options)
{
    GElf_Ehdr header;
    size_t segment_count;
    if (!gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &segment_count) != 0 ||
        !elf_rawfile(elf, NULL)) {
        errno = ENOEXEC;
        return NULL;
    }
    struct unspool_module *module = calloc(1, sizeof *module);
    struct text_segment *segments = calloc(segment_count + 1, sizeof *segments);
    if (!module || !segments) {
        free(module);
        free(segments);
        return NULL;
    }
    module->elf = elf;
    module->segments = segments;
    if (options)
        module->options = *options;
    pthread_mutex_init(&module->lock, NULL);
    if (header.e_ident[EI_DATA] == ELFDATA2LSB)
        module->arch = arch_by_elf(header.e_machine, header.e_ident[EI_CLASS]);
    if (module->arch)
        read_segments(module, header.e_entry);
    if (header.e_type == ET_EXEC)
        module->entry = header.e_entry;
    return module;
}

void unspool_module_close(struct unspool_module *module)
{
    if (!module)
        return;
    if (module->analysis)
        analysis_close(module->analysis);
    cfi_table_clear(&module->eh_frame);
    cfi_table_clear(&module->debug_frame);
    pthread_mutex_destroy(&module->lock);
    free(module->segments);
    free(module);
}

// This goes by the address's own offset, and not by its mapping's: lld and mold let segments share
// a page of the file, so a mapping's first byte may belong to another segment.
bool module_address_of_offset(const struct unspool_module *module, uint64_t file_offset,
                              uint64_t *address)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const struct text_segment *segment = &module->segments[i];
        *address = file_offset - segment->file_offset + segment->code.address;
        if (region_contains(&segment->code, *address))
            return true;
    }
    return false;
}

struct region module_code(const struct unspool_module *module, uint64_t address)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (region_contains(&module->segments[i].code, address))
            return module->segments[i].code;
    return (struct region){0};
}

static void load_eh_frame(struct unspool_module *module)
{
    struct region section = elf_section_named(module->elf, ".eh_frame");
    uint64_t target = cfi_header_target(module->arch, &module->eh_frame_header);
    if (target && (target != section.address || !section.size))
        section = elf_bytes_from(module->elf, target);
    module->eh_frame = (struct cfi_table){.arch = module->arch, .section = section};
    cfi_table_index(&module->eh_frame, &module->eh_frame_header);
}

static void load_debug_frame(struct unspool_module *module)
{
    struct region section = elf_section_named(module->elf, ".debug_frame");
    if (!section.size && module->options.find_debug_file)
        section = elf_section_named(module->options.find_debug_file(module->options.context),
                                    ".debug_frame");
    module->debug_frame =
        (struct cfi_table){.arch = module->arch, .section = section, .is_debug_frame = true};
    cfi_table_index(&module->debug_frame, &(struct region){0});
}

static void load_analysis(struct unspool_module *module)
{
    module->analysis = analysis_open(module->elf, module->arch->id);
}

static void load_go(struct unspool_module *module)
{
    if (!elf_section_named(module->elf, ".go.buildinfo").size)
        return;
    // An external linker merges the second into the third.
    const char *names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    struct region section = {0};
    for (size_t i = 0; i < sizeof names / sizeof *names && !section.size; i++)
        section = elf_section_named(module->elf, names[i]);
    go_table_read(&module->go, section, elf_section_named(module->elf, ".go.module"));
}

static void load_once(struct unspool_module *module, enum module_part part,
                      void (*load)(struct unspool_module *))
{
    if (atomic_load_explicit(&module->is_loaded[part], memory_order_acquire))
        return;
    pthread_mutex_lock(&module->lock);
    if (!module->is_loaded[part] && module->arch)
        load(module);
    atomic_store_explicit(&module->is_loaded[part], true, memory_order_release);
    pthread_mutex_unlock(&module->lock);
}

enum cfi_result module_find_fde(struct unspool_module *module, uint64_t address,
                                const struct cfi_table **table, struct fde *fde)
{
    load_once(module, PART_EH_FRAME, load_eh_frame);
    *table = &module->eh_frame;
    enum cfi_result first = cfi_find_fde(*table, address, fde);
    if (first == CFI_FOUND)
        return first;

    load_once(module, PART_DEBUG_FRAME, load_debug_frame);
    *table = &module->debug_frame;
    enum cfi_result second = cfi_find_fde(*table, address, fde);
    return second == CFI_ABSENT ? first : second;
}

const struct analysis *module_analysis(struct unspool_module *module)
{
    load_once(module, PART_ANALYSIS, load_analysis);
    return module->analysis;
}

const struct go_table *module_go(struct unspool_module *module)
{
    load_once(module, PART_GO, load_go);
    return &module->go;
}

bool unspool_module_find_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                                  uint64_t *end)
{
    const struct cfi_table *table;
    struct fde fde;
    if (module_find_fde(module, address, &table, &fde) != CFI_FOUND)
        return go_find_function(module_go(module), address, start, end);
    *start = fde.start;
    *end = fde.end;
    return true;
}
