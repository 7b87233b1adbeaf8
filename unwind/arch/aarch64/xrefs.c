// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds the instructions that mention an address. Most take two: an ADRP loads the page.
#include "aarch64.h"
#include "instruction.h"

enum {
    PLT_REGISTER = 17,
    MAX_PAIR_DISTANCE = 1024, // in bytes; by then the register is likely to hold something else
};

// `pages` has the last ADRP into each register.
static bool read_xref(uint32_t word, uint64_t at, struct xref *pages, struct xref *found)
{
    struct xref *page = &pages[field(word, 5, 5)];
    bool has_page = page->from && at - page->from < MAX_PAIR_DISTANCE;
    *found = (struct xref){at, .kind = XREF_ADDRESS};
    if (is_adrp(word)) {
        found->to = page_of(word, at);
        pages[field(word, 0, 5)] = *found;
        return false;
    }
    if ((word & 0x9f000000) == 0x10000000) { // adr
        found->to = at + ((uint64_t)signed_field(word, 5, 19) << 2 | field(word, 29, 2));
    } else if (adds_constant(word) && has_page) {
        found->to = page->to + field(word, 10, 12);
        pages[field(word, 0, 5)].from = 0;
    } else if (loads_word(word) && field(word, 0, 5) == PLT_REGISTER && has_page) {
        *found = (struct xref){page->from, page->to + 8 * field(word, 10, 12), XREF_SLOT};
    } else if ((word & 0x7c000000) == 0x14000000) { // b, bl
        found->to = at + (int64_t)signed_field(word, 0, 26) * INSTRUCTION_SIZE;
        found->kind = is_jump(word) ? XREF_JUMP : XREF_CALL;
    } else if (conditional_distance(word)) {
        found->to = at + (int64_t)conditional_distance(word) * INSTRUCTION_SIZE;
        found->kind = XREF_JUMP;
    } else {
        return false;
    }
    return true;
}

void aarch64_find_xrefs(const struct code *code, const struct xref_search *search)
{
    struct code part = code_between(code, search->from_start, search->from_end);
    struct xref pages[32] = {0}, found;
    for (; cursor_left(&part.bytes) >= INSTRUCTION_SIZE; part.address += INSTRUCTION_SIZE)
        if (read_xref(cursor_u32(&part.bytes), part.address, pages, &found) &&
            search_wants(search, found.kind, found.to))
            search->visit(search->context, found);
}
