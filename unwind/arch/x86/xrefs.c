// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds the instructions that mention an address. It looks for their bytes, a block at a time, and
// decodes only where those match, which is far quicker than decoding everything.
#include "decoder.h"
#include "skim.h"
#include "unwind/lanes.h"
#include "x86.h"

enum {
    CHUNK_SIZE = 32 << 10,  // one sieve serves for the distances from that much code
    WIDEST_SIEVE = 8 << 20, // so that the top byte of an operand has one of two values
    LONGEST_REFERENCE = 6,  // from the opcode on
};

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
    // 32-bit code calls its next instruction to learn where it is, and so does a lea of no
    // distance.
    bool is_real = distance || (!is_lea && code->word_size == 8);
    return is_real && (!is_lea || (modrm & 0xc7) == rip_relative);
}

static void check_opcode(const struct code *code, const struct xref_search *search,
                         uint64_t address, struct cursor bytes)
{
    uint8_t opcode = cursor_u8(&(struct cursor){bytes.at, bytes.end, false});
    if (opcode != OPCODE_CALL && opcode != OPCODE_JUMP && opcode != OPCODE_LEA)
        return;
    enum xref_kind kind = opcode == OPCODE_CALL   ? XREF_CALL
                          : opcode == OPCODE_JUMP ? XREF_JUMP
                                                  : XREF_ADDRESS;
    uint64_t target;
    struct instruction found;
    if (read_target(code, search, address, bytes, &target) && search_wants(search, kind, target) &&
        code_decode_around(code, address, &found) &&
        found.address + found.info.raw.prefix_count == address)
        search->visit(search->context, (struct xref){found.address, target, kind});
}

static void check_constant(const struct code *code, const struct xref_search *search,
                           uint64_t address, struct cursor bytes)
{
    uint32_t target = cursor_u32(&bytes);
    struct instruction found;
    if (!bytes.failed && search_wants(search, XREF_ADDRESS, target) &&
        code_decode_around(code, address, &found) && found.info.raw.imm[0].size >= 32 &&
        !found.info.raw.imm[0].is_relative &&
        found.address + found.info.raw.imm[0].offset == address)
        search->visit(search->context, (struct xref){found.address, target, XREF_ADDRESS});
}

// Picks the operands that may refer to the range, by their upper two bytes.
struct sieve {
    lanes third, span;
    lanes tops[2], top_mask;
};

// `first` is the operand for the start of the range. A distance is less, by up to 64 KiB.
static struct sieve sieve_from(const struct xref_search *search, uint32_t first)
{
    const lanes none = {0};
    uint64_t width = search->to_end - search->to_start;
    if (width > WIDEST_SIEVE)
        return (struct sieve){.span = ~none}; // which lets everything through
    uint16_t lowest = (first >> 16) - 1, span = (width >> 16) + 2;
    return (struct sieve){none + (uint8_t)lowest,
                          none + (uint8_t)span,
                          {none + (uint8_t)(lowest >> 8), none + (uint8_t)((lowest + span) >> 8)},
                          ~none};
}

static lanes sift(const struct sieve *sieve, const uint8_t *operands)
{
    lanes third = lanes_at(operands + 2), top = lanes_at(operands + 3) & sieve->top_mask;
    return (lanes)((third - sieve->third <= sieve->span) &
                   ((top == sieve->tops[0]) | (top == sieve->tops[1])));
}

static void check_places(const struct code *code, const struct xref_search *search,
                         const struct code *part, uint64_t block, lanes places)
{
    for (unsigned left = lanes_bits(places); left; left &= left - 1) {
        uint64_t address = block + __builtin_ctz(left);
        check_opcode(code, search, address, code_from(part, address));
        if (search->has_absolute_addresses)
            check_constant(code, search, address, code_from(part, address));
    }
}

static void search_chunk(const struct code *code, const struct xref_search *search,
                         const struct code *part, uint64_t start)
{
    const uint32_t distance = search->to_start - start;
    const struct sieve distances = sieve_from(search, distance);
    const struct sieve constants = sieve_from(search, search->to_start);
    const struct sieve leas = sieve_from(
        search, code->word_size == 4 ? search->to_start - search->global_offset_table : distance);
    struct cursor rest = code_from(part, start);
    for (unsigned offset = 0; offset < CHUNK_SIZE && cursor_left(&rest); offset += LANE_COUNT) {
        lanes places = ~(lanes){0};
        if (cursor_left(&rest) >= LANE_COUNT + LONGEST_REFERENCE) {
            lanes opcodes = lanes_at(rest.at);
            places = ((lanes)((opcodes == OPCODE_CALL) | (opcodes == OPCODE_JUMP)) &
                      sift(&distances, rest.at + 1)) |
                     ((lanes)(opcodes == OPCODE_LEA) & sift(&leas, rest.at + 2));
            if (search->has_absolute_addresses)
                places |= sift(&constants, rest.at);
        }
        check_places(code, search, part, start + offset, places);
        cursor_take(&rest, LANE_COUNT);
    }
}

void x86_find_xrefs(const struct code *code, const struct xref_search *search)
{
    const struct code part = code_between(code, search->from_start, search->from_end);
    for (uint64_t offset = 0; offset < cursor_left(&part.bytes); offset += CHUNK_SIZE)
        search_chunk(code, search, &part, part.address + offset);
}
