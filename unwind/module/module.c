// SPDX-License-Identifier: LGPL-3.0-or-later
// Opens a module, and loads its parts when a walk first needs them.
#include "module.h"

#include "sections.h"
#include "unwind/sized.h"

#include <errno.h>
#include <stdlib.h>

// Returns whether the file needs libraries.
static bool read_dynamic(struct unspool_module *module, const GElf_Phdr *dynamic)
{
    struct region bytes = elf_segment_bytes(module->elf, dynamic);
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    bool needs_libraries = false;
    while (cursor_left(&cursor)) {
        uint64_t tag = 0, value = 0;
        cursor_copy(&cursor, &tag, module->arch->word_size);
        cursor_copy(&cursor, &value, module->arch->word_size);
        needs_libraries |= tag == DT_NEEDED;
        if (tag == DT_PLTGOT)
            module->got = value;
    }
    return needs_libraries;
}

static void read_segments(struct unspool_module *module, uint64_t entry)
{
    bool has_interpreter = false, has_libraries = false, has_data = false;
    GElf_Phdr segment;
    for (int index = 0; elf_next_segment(module->elf, &index, &segment);) {
        struct region bytes = elf_segment_bytes(module->elf, &segment);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            module->segments[module->segment_count++] = (struct text_segment){
                {bytes.address, cursor_over(bytes.bytes, bytes.size),
                 .word_size = module->arch->word_size},
                segment.p_offset,
            };
        if (segment.p_type == PT_GNU_EH_FRAME)
            module->eh_frame_header = bytes;
        has_interpreter |= segment.p_type == PT_INTERP;
        has_libraries |= segment.p_type == PT_DYNAMIC && read_dynamic(module, &segment);
        has_data |= segment.p_type == PT_LOAD && segment.p_flags & PF_W;
    }
    // Libraries and the vDSO may name an entry too, but no process starts there.
    if (has_interpreter || (has_data && !has_libraries))
        module->entry = entry;
}

struct unspool_module *unspool_module_open(Elf *elf, const struct unspool_module_options *options)
{
    struct unspool_module_options spare;
    options = options ? SIZED(options, &spare, size) : &(struct unspool_module_options){0};
    if (!options)
        return NULL;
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
    module->options = *options;
    pthread_mutex_init(&module->lock, NULL);
    if (header.e_ident[EI_DATA] == ELFDATA2LSB)
        module->arch = arch_by_elf(header.e_machine, header.e_ident[EI_CLASS]);
    if (module->arch)
        read_segments(module, header.e_entry);
    if (module->arch && !module->got) // as in a static program
        module->got =
            elf_section_named(elf, ".got.plt").address ?: elf_section_named(elf, ".got").address;
    module->has_absolute_addresses = header.e_type == ET_EXEC;
    if (header.e_type == ET_EXEC)
        module->entry = header.e_entry;
    return module;
}

void unspool_module_close(struct unspool_module *module)
{
    if (!module)
        return;
    for (struct loaded_part *part = module->parts; part < module->parts + PART_COUNT; part++)
        if (part->data)
            part->release(part->data);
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
        if (code_contains(&segment->code, *address))
            return true;
    }
    return false;
}

bool module_find_bias(const struct unspool_module *module, const struct unspool_mapping *mapping,
                      uint64_t *bias)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const struct text_segment *segment = &module->segments[i];
        *bias = mapping->start - mapping->offset + segment->file_offset - segment->code.address;
        uint64_t start = segment->code.address + *bias;
        if (start < mapping->end && start + cursor_left(&segment->code.bytes) > mapping->start)
            return true;
    }
    return false;
}

const struct code *module_code(const struct unspool_module *module, uint64_t address)
{
    static const struct code none;
    for (size_t i = 0; i < module->segment_count; i++)
        if (code_contains(&module->segments[i].code, address))
            return &module->segments[i].code;
    return &none;
}

void module_load_part(struct unspool_module *module, enum module_part part,
                      void *(*load)(struct unspool_module *), void (*release)(void *))
{
    struct loaded_part *loaded = &module->parts[part];
    pthread_mutex_lock(&module->lock);
    if (!loaded->is_loaded && module->arch) {
        loaded->data = load(module);
        loaded->release = release;
    }
    atomic_store_explicit(&loaded->is_loaded, true, memory_order_release);
    pthread_mutex_unlock(&module->lock);
}
