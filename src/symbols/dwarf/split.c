// SPDX-License-Identifier: GPL-3.0-or-later
// libdw can be given a .dwo file in one way only: by the path in a skeleton unit. That path may
// lead to a later build or to a FIFO. So we write skeletons of our own, which all name one
// descriptor, and put the right file there before we ask.
#include "symbols/dwarf/split.h"

#include "base/bytes.h"
#include "base/idmap.h"
#include "binaries/section_table.h"
#include "binaries/split_package.h"

#include <dwarf.h>
#include <fcntl.h>

struct split_units {
    const struct dwarf_file *file;
    struct debug_sections *package; // or NULL
    int slot;                       // the descriptor; -1 until the first need
    GByteArray *image;
    Elf *elf;
    Dwarf *dwarf;
    struct idmap stand_ins; // from the offset of a skeleton's entry to that of ours
};

enum {
    STANDARD_SKELETON = 1, // DWARF 5
    GNU_SKELETON,          // DWARF 4
};

// Numbers above 127 take two bytes.
#define ULEB(number) (((number)&0x7f) | 0x80), ((number) >> 7)

// clang-format off
static const uint8_t abbreviations[] = {
    STANDARD_SKELETON, DW_TAG_skeleton_unit, DW_CHILDREN_no,
        DW_AT_low_pc, DW_FORM_addr,
        DW_AT_addr_base, DW_FORM_sec_offset,
        DW_AT_rnglists_base, DW_FORM_sec_offset,
        DW_AT_dwo_name, DW_FORM_string, 0, 0,
    GNU_SKELETON, DW_TAG_compile_unit, DW_CHILDREN_no,
        ULEB(DW_AT_GNU_dwo_id), DW_FORM_data8,
        DW_AT_low_pc, DW_FORM_addr,
        ULEB(DW_AT_GNU_addr_base), DW_FORM_sec_offset,
        ULEB(DW_AT_GNU_ranges_base), DW_FORM_sec_offset,
        ULEB(DW_AT_GNU_dwo_name), DW_FORM_string, 0, 0,
    0,
};
// clang-format on

struct split_units *split_units_new(const struct dwarf_file *file)
{
    struct split_units *units = g_new(struct split_units, 1);
    *units = (struct split_units){.file = file, .slot = -1};
    return units;
}

void split_units_free(struct split_units *units)
{
    dwarf_end(units->dwarf);
    elf_end(units->elf);
    g_clear_pointer(&units->image, g_byte_array_unref);
    idmap_clear(&units->stand_ins);
    g_clear_pointer(&units->package, debug_sections_free);
    fd_cleanup(&units->slot);
    g_free(units);
}

static void put_offset(GByteArray *info, Dwarf_Die *unit, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    dwarf_formudata(dwarf_attr(unit, name, &attribute), &offset);
    bytes_put_u32(info, offset);
}

// Returns the offset of its entry.
static uint32_t put_skeleton(GByteArray *info, Dwarf_Die *original, uint64_t id, const char *path)
{
    Dwarf_Half version = 0;
    uint8_t address_size = 0;
    Dwarf_Addr base = 0;
    dwarf_cu_info(original->cu, &version, NULL, NULL, NULL, NULL, &address_size, NULL);
    dwarf_lowpc(original, &base);
    bool is_standard = version >= 5;

    uint32_t start = info->len;
    bytes_put_u32(info, 0); // the length
    bytes_put(info, &version, sizeof version);
    if (is_standard) {
        bytes_put(info, (uint8_t[]){DW_UT_skeleton, address_size}, 2);
        bytes_put_u32(info, 0); // where the abbreviations start
        bytes_put_u64(info, id);
    } else {
        bytes_put_u32(info, 0);
        bytes_put(info, &address_size, 1);
    }
    uint32_t entry = info->len;
    bytes_put(info, &(uint8_t){is_standard ? STANDARD_SKELETON : GNU_SKELETON}, 1);
    if (!is_standard)
        bytes_put_u64(info, id);
    bytes_put(info, &base, MIN(address_size, sizeof base));
    put_offset(info, original, is_standard ? DW_AT_addr_base : DW_AT_GNU_addr_base);
    put_offset(info, original, is_standard ? DW_AT_rnglists_base : DW_AT_GNU_ranges_base);
    bytes_put_string(info, path);
    uint32_t length = info->len - start - sizeof length;
    memcpy(info->data + start, &length, sizeof length);
    return entry;
}

static void put_skeletons(struct split_units *units, GByteArray *info)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", units->slot);
    Dwarf_CU *handle = NULL;
    Dwarf_Die unit;
    struct split_file split;
    while (dwarf_get_units(units->file->dwarf, handle, &handle, NULL, NULL, &unit, NULL) == 0) {
        if (dwarf_unit_split_file(units->file, &unit, &split))
            idmap_intern(&units->stand_ins, dwarf_dieoffset(&unit), 0,
                         put_skeleton(info, &unit, split.id, path));
    }
}

static void write_stand_ins(struct split_units *units)
{
    static const char *const shared[] = {".debug_addr", ".debug_ranges", ".debug_rnglists"};
    g_autoptr(GByteArray) info = g_byte_array_new();
    put_skeletons(units, info);

    CLEANUP(section_table_clear) struct section_table table = {0};
    GByteArray *image = units->image = section_table_begin_image();
    section_table_put(&table, image, ".debug_info", cursor_over(info->data, info->len));
    section_table_put(&table, image, ".debug_abbrev",
                      cursor_over(abbreviations, sizeof abbreviations));
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
        section_table_put(
            &table, image, shared[i],
            elf_section_bytes(elf_find_section(units->file->sections->elf, shared[i])));
    section_table_end_image(&table, image);
    units->elf = elf_memory((char *)image->data, image->len);
    units->dwarf = dwarf_begin_elf(units->elf, DWARF_C_READ, NULL);
}

static int open_split_file(struct split_units *units, const struct split_file *split)
{
    if (!units->package) {
        OWNED_FD fd = binary_open_split_package(units->file->binary, split);
        units->package = fd < 0 ? NULL : split_package_open(fd);
    }
    int fd = units->package ? split_package_unpack(units->package, split->id) : -1;
    return fd >= 0 ? fd : binary_open_split_file(units->file->binary, split);
}

bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, Dwarf_Die *entries)
{
    struct split_file split;
    OWNED_FD fd =
        dwarf_unit_split_file(units->file, skeleton, &split) ? open_split_file(units, &split) : -1;
    if (fd < 0)
        return false;
    if (units->slot < 0) {
        units->slot = fd_steal(&fd);
        write_stand_ins(units);
    } else if (dup3(fd, units->slot, O_CLOEXEC) < 0) {
        return false;
    }
    uint32_t offset = idmap_find(&units->stand_ins, dwarf_dieoffset(skeleton), 0);
    Dwarf_Die stand_in;
    return offset != NO_ID && dwarf_offdie(units->dwarf, offset, &stand_in) &&
           dwarf_cu_info(stand_in.cu, NULL, NULL, NULL, entries, NULL, NULL, NULL) == 0 &&
           entries->addr;
}
