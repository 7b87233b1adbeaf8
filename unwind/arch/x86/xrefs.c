// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds the instructions that mention an address. It looks for their bytes, and decodes only where
// those match, which is a hundred times as fast as decoding everything.
#include "decoder.h"
#include "skim.h"
#include "x86.h"

enum {
    RUN_UP = 48,
};

// Decoding falls into step with the real instructions after a few wrong ones.
static bool decode_around(const struct code *code, uint64_t address,
                          struct instruction *instruction)
{
    uint64_t at = address - code->address < RUN_UP ? code->address : address - RUN_UP;
    while (at <= address) {
        unsigned length = code_skim_length(code, at);
        if (length && at + length <= address)
            at += length;
        else if (!code_decode(code, at, instruction))
            at++;
        else if (instruction->end <= address)
            at = instruction->end;
        else
            return true;
    }
    return false;
}

// Reads what follows the opcode of a call, a jump or a LEA, which is at `address`.
static bool read_target(const struct code *code, const struct xref_search *search, uint64_t address,
                        struct cursor bytes, uint64_t *target)
{
    const uint8_t rip_relative = 0x05, base_and_32_bits = 0x80;
    bool is_lea = cursor_u8(&bytes) == OPCODE_LEA;
    uint8_t modrm = is_lea ? cursor_u8(&bytes) : 0;
    int32_t distance = (int32_t)cursor_u32(&bytes);
    if (is_lea && code->word_size == 4) {
        *target = search->global_offset_table + distance;
        return search->global_offset_table && (modrm & 0xc0) == base_and_32_bits;
    }
    *target = address + 1 + is_lea + sizeof distance + distance;
    return distance && (!is_lea || (modrm & 0xc7) == rip_relative);
}

static void find_by_opcode(const struct code *code, const struct xref_search *search,
                           uint8_t opcode, enum xref_kind kind)
{
    const struct code part = code_between(code, search->from_start, search->from_end);
    struct cursor bytes = part.bytes;
    for (const uint8_t *hit; search->kinds >> kind & 1 && cursor_left(&bytes) &&
                             (hit = memchr(bytes.at, opcode, cursor_left(&bytes)));
         bytes.at++) {
        bytes.at = hit;
        uint64_t address = part.address + (hit - part.bytes.at), target;
        struct instruction found;
        if (read_target(code, search, address, bytes, &target) &&
            search_wants(search, kind, target) && decode_around(code, address, &found) &&
            found.address + found.info.raw.prefix_count == address)
            search->visit(search->context, (struct xref){found.address, target, kind});
    }
}

static void find_constants(const struct code *code, const struct xref_search *search)
{
    const struct code part = code_between(code, search->from_start, search->from_end);
    const uint64_t lowest = search->to_start, width = search->to_end - lowest;
    struct cursor bytes = part.bytes;
    for (uint64_t address = part.address; cursor_left(&bytes) >= sizeof(uint32_t);
         bytes.at++, address++) {
        struct cursor operand = bytes;
        uint32_t target = cursor_u32(&operand);
        struct instruction found;
        if (target - lowest < width && search_wants(search, XREF_ADDRESS, target) &&
            decode_around(code, address, &found) && found.info.raw.imm[0].size >= 32 &&
            !found.info.raw.imm[0].is_relative &&
            found.address + found.info.raw.imm[0].offset == address)
            search->visit(search->context, (struct xref){found.address, target, XREF_ADDRESS});
    }
}

void x86_find_xrefs(const struct code *code, const struct xref_search *search)
{
    find_by_opcode(code, search, OPCODE_CALL, XREF_CALL);
    find_by_opcode(code, search, OPCODE_JUMP, XREF_JUMP);
    find_by_opcode(code, search, OPCODE_LEA, XREF_ADDRESS);
    if (search->has_absolute_addresses)
        find_constants(code, search);
}
