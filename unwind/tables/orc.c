// SPDX-License-Identifier: LGPL-3.0-or-later
// Reads the ORC sections of a kernel or module into one table, sorted by run-time address.
#include "orc.h"

#include "unwind/sized.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>

enum {
    ARCH_SHIFT = 48,
    FORMAT_SHIFT = 56,
};

// An entry holds up to the next row's address.
struct row {
    uint64_t address; // 0 in a section that was not loaded
    uint64_t entry;
};

struct unspool_orc {
    size_t count;
    struct row rows[];
};

struct section {
    GElf_Shdr header;
    const char *name; // NULL if there is no such section
    struct cursor bytes;
};

static struct section section_at(Elf *elf, size_t index)
{
    struct section section = {0};
    size_t names;
    Elf_Scn *handle = elf_getscn(elf, index);
    if (!handle || !gelf_getshdr(handle, &section.header) || elf_getshdrstrndx(elf, &names) != 0)
        return section;
    section.name = elf_strptr(elf, names, section.header.sh_name);
    Elf_Data *data = elf_rawdata(handle, NULL);
    if (data && data->d_buf)
        section.bytes = cursor_over(data->d_buf, data->d_size);
    return section;
}

static struct section section_named(Elf *elf, const char *name)
{
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(elf, handle));) {
        struct section section = section_at(elf, elf_ndxscn(handle));
        if (section.name && strcmp(section.name, name) == 0)
            return section;
    }
    return (struct section){0};
}

// In a kernel, each word of .orc_unwind_ip is the distance from itself to the code.
static bool place_kernel_rows(struct unspool_orc *orc, Elf *elf, struct section addresses,
                              const struct unspool_orc_options *options)
{
    struct section text = section_named(elf, ".text");
    uint64_t loaded_at = options->locate(options->context, ".text");
    uint64_t word = addresses.header.sh_addr + (loaded_at - text.header.sh_addr);
    for (size_t i = 0; i < orc->count; i++, word += sizeof(int32_t))
        orc->rows[i].address = word + (int32_t)cursor_u32(&addresses.bytes);
    return text.name && loaded_at;
}

// In a module the words are blank, and each has a relocation that names the code.
static bool place_module_rows(struct unspool_orc *orc, Elf *elf, unsigned relocation_type,
                              const struct unspool_orc_options *options)
{
    struct section relocations = section_named(elf, ".rela.orc_unwind_ip");
    struct cursor symbols = section_at(elf, relocations.header.sh_link).bytes;
    size_t located = SHN_UNDEF;
    uint64_t loaded_at = 0;
    while (cursor_left(&relocations.bytes)) {
        Elf64_Rela relocation;
        Elf64_Sym symbol;
        cursor_copy(&relocations.bytes, &relocation, sizeof relocation);
        struct cursor slot =
            cursor_slice(symbols, ELF64_R_SYM(relocation.r_info) * sizeof symbol, sizeof symbol);
        cursor_copy(&slot, &symbol, sizeof symbol);
        uint64_t index = relocation.r_offset / sizeof(int32_t);
        if (slot.failed || index >= orc->count ||
            ELF64_R_TYPE(relocation.r_info) != relocation_type)
            return false;
        if (symbol.st_shndx != located) {
            located = symbol.st_shndx;
            const char *name = section_at(elf, located).name;
            loaded_at = name ? options->locate(options->context, name) : 0;
        }
        if (loaded_at)
            orc->rows[index].address = loaded_at + symbol.st_value + relocation.r_addend;
    }
    return relocations.name != NULL;
}

static bool is_gap(uint64_t entry)
{
    return orc_entry_arch(entry)->orc->is_gap(entry);
}

// The gap that ends one section can share its address with the first entry of the next.
static int row_compare(const void *left_row, const void *right_row)
{
    const struct row *left = left_row, *right = right_row;
    if (left->address != right->address)
        return left->address < right->address ? -1 : 1;
    return is_gap(right->entry) - is_gap(left->entry);
}

static void sort_rows(struct unspool_orc *orc)
{
    size_t kept = 0;
    bool is_sorted = true; // as a kernel's build leaves it
    for (size_t i = 0; i < orc->count; i++) {
        if (!orc->rows[i].address)
            continue;
        is_sorted &= !kept || row_compare(&orc->rows[kept - 1], &orc->rows[i]) <= 0;
        orc->rows[kept++] = orc->rows[i];
    }
    orc->count = kept;
    if (!is_sorted)
        qsort(orc->rows, orc->count, sizeof *orc->rows, row_compare);
}

static struct unspool_orc *read_entries(struct cursor entries, const struct arch *arch,
                                        uint64_t format)
{
    size_t count = cursor_left(&entries) / arch->orc->entry_size;
    struct unspool_orc *orc = calloc(1, sizeof *orc + count * sizeof *orc->rows);
    for (; orc && orc->count < count; orc->count++) {
        uint64_t *entry = &orc->rows[orc->count].entry;
        *entry = format << FORMAT_SHIFT | (uint64_t)arch->id << ARCH_SHIFT;
        cursor_copy(&entries, entry, arch->orc->entry_size);
    }
    return orc;
}

static struct unspool_orc *refuse(struct unspool_orc *orc, int errnum)
{
    free(orc);
    errno = errnum;
    return NULL;
}

struct unspool_orc *unspool_orc_open(Elf *elf, const struct unspool_orc_options *options)
{
    struct unspool_orc_options spare;
    options = SIZED(options, &spare, locate);
    if (!options)
        return NULL;
    const Elf64_Ehdr *file = elf64_getehdr(elf);
    const struct arch *arch = file ? arch_by_elf(file->e_machine, ELFCLASS64) : NULL;
    if (!arch || !arch->orc)
        return refuse(NULL, ENOENT);
    struct section entries = section_named(elf, ".orc_unwind");
    struct section addresses = section_named(elf, ".orc_unwind_ip");
    struct section header = section_named(elf, ".orc_header");
    if (!cursor_left(&entries.bytes))
        return refuse(NULL, ENOENT);
    unsigned format =
        arch->orc->identify(header.bytes.at, cursor_left(&header.bytes), options->release);
    if (!format)
        return refuse(NULL, ENOTSUP);
    if (cursor_left(&entries.bytes) * sizeof(int32_t) !=
        cursor_left(&addresses.bytes) * arch->orc->entry_size)
        return refuse(NULL, EINVAL);

    struct unspool_orc *orc = read_entries(entries.bytes, arch, format);
    if (!orc)
        return NULL;
    if (!(file->e_type == ET_REL ? place_module_rows(orc, elf, arch->orc->relocation, options)
                                 : place_kernel_rows(orc, elf, addresses, options)))
        return refuse(orc, EINVAL);
    sort_rows(orc);
    return orc;
}

void unspool_orc_close(struct unspool_orc *orc)
{
    free(orc);
}

bool unspool_orc_find(const struct unspool_orc *orc, uint64_t address,
                      struct unspool_mapping *mapping)
{
    size_t next = 0;
    for (size_t end = orc->count; next < end;) {
        size_t middle = next + (end - next) / 2;
        if (orc->rows[middle].address <= address)
            next = middle + 1;
        else
            end = middle;
    }
    if (next == 0 || next == orc->count)
        return false;
    *mapping = (struct unspool_mapping){
        .start = orc->rows[next - 1].address,
        .end = orc->rows[next].address,
        .orc_entry = orc->rows[next - 1].entry,
    };
    return true;
}

const struct arch *orc_entry_arch(uint64_t entry)
{
    const struct arch *arch = arch_by_id((uint8_t)(entry >> ARCH_SHIFT));
    return arch && arch->orc ? arch : NULL;
}

enum table_result orc_find_rule(const struct table_query *query, struct rule *rule)
{
    if (!query->orc_entry)
        return TABLE_ABSENT;
    const struct arch *arch = orc_entry_arch(query->orc_entry);
    if (!arch || !arch->orc->find_rule(query->orc_entry, rule))
        rule_set_stop(rule, UNSPOOL_STOP_DAMAGED_INFO);
    rule->method = UNSPOOL_METHOD_ORC;
    return TABLE_FOUND;
}
