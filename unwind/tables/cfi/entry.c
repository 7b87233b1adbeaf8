// SPDX-License-Identifier: LGPL-3.0-or-later
#include "entry.h"

#include "unwind/dwarf_codes.h"

static uint64_t read_number(const struct arch *arch, struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & DW_EH_PE_FORMAT) {
    case DW_EH_PE_absptr:
        return arch->word_size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb128(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(const struct arch *arch, const struct region *section,
                          struct cursor *cursor, uint8_t encoding)
{
    uint64_t base = 0;
    if ((encoding & ~DW_EH_PE_FORMAT) == DW_EH_PE_pcrel)
        base = region_address_of(section, cursor);
    else if (encoding & ~DW_EH_PE_FORMAT)
        cursor_fail(cursor);
    return (base + read_number(arch, cursor, encoding)) & arch->word_mask;
}

struct entry {
    struct cursor body;
    bool is_cie;
    uint64_t cie_address;
};

static struct entry split_entry(const struct cfi_table *table, struct cursor *cursor)
{
    uint64_t length = cursor_u32(cursor);
    bool is_64_bit = length == UINT32_MAX;
    if (is_64_bit)
        length = cursor_u64(cursor);
    struct entry entry = {.body = cursor_split(cursor, length)};
    if (length == 0) {
        // It ends .eh_frame, but is only padding in .debug_frame.
        if (!table->is_debug_frame)
            cursor->at = cursor->end;
        entry.is_cie = true;
    } else if (table->is_debug_frame) {
        uint64_t id = is_64_bit ? cursor_u64(&entry.body) : cursor_u32(&entry.body);
        entry.is_cie = id == (is_64_bit ? UINT64_MAX : UINT32_MAX);
        entry.cie_address = table->section.address + id;
    } else {
        uint64_t here = region_address_of(&table->section, &entry.body);
        uint32_t distance = cursor_u32(&entry.body);
        entry.is_cie = distance == 0;
        entry.cie_address = here - distance;
    }
    return entry;
}

static bool read_augmentation(const struct arch *arch, const char *letters, struct cursor data,
                              struct cie *cie)
{
    for (; *letters; letters++) {
        switch (*letters) {
        case 'R':
            cie->pointer_encoding = cursor_u8(&data);
            break;
        case 'S':
            cie->is_signal_frame = true;
            break;
        case 'P': // the personality routine
            read_number(arch, &data, cursor_u8(&data));
            break;
        case 'L': // the encoding of its data
            cursor_u8(&data);
            break;
        default:
            if (!arch_ignores(arch->ignored_augmentations, *letters))
                return false;
        }
    }
    return !data.failed;
}

static bool read_cie(const struct cfi_table *table, uint64_t address, struct cie *cie)
{
    struct cursor cursor = region_cursor(&table->section, address);
    struct entry entry = split_entry(table, &cursor);
    struct cursor *body = &entry.body;
    uint8_t version = cursor_u8(body);
    const char *augmentation = cursor_string(body);
    if (!entry.is_cie || (version != 1 && version != 3 && version != 4))
        return false;
    if (version == 4 && (cursor_u8(body) != table->arch->word_size || cursor_u8(body) != 0))
        return false;

    *cie = (struct cie){.has_augmentation_data = *augmentation == 'z'};
    cie->code_alignment = cursor_uleb128(body);
    cie->data_alignment = cursor_sleb128(body);
    cie->return_column = version == 1 ? cursor_u8(body) : cursor_uleb128(body);
    struct cursor data = cursor_split(body, cie->has_augmentation_data ? cursor_uleb128(body) : 0);
    cie->instructions = *body;
    return read_augmentation(table->arch, augmentation + cie->has_augmentation_data, data, cie);
}

enum table_result cfi_read_entry(const struct cfi_table *table, struct cursor *cursor,
                                 struct fde *fde)
{
    struct entry entry = split_entry(table, cursor);
    struct cursor *body = &entry.body;
    if (body->failed)
        return TABLE_DAMAGED;
    if (entry.is_cie)
        return TABLE_ABSENT;
    if (!read_cie(table, entry.cie_address, &fde->cie))
        return TABLE_DAMAGED;

    fde->start = cfi_read_pointer(table->arch, &table->section, body, fde->cie.pointer_encoding);
    fde->end = fde->start + read_number(table->arch, body, fde->cie.pointer_encoding);
    if (fde->cie.has_augmentation_data)
        cursor_take(body, cursor_uleb128(body));
    fde->instructions = *body;
    return body->failed ? TABLE_DAMAGED : TABLE_FOUND;
}
