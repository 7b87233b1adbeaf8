// SPDX-License-Identifier: GPL-3.0-or-later
#include "annotation/loops.h"

enum {
    LONGEST_LOOP = 4096 // instructions; the search is quadratic in this
};

// Compilers put unlikely blocks after the rest, and those jump back without making a loop. In a
// loop, the jump can be reached from its own target.
static bool leads_to(const struct instruction *instructions, uint32_t first, uint32_t last)
{
    g_autofree bool *is_reached = g_new0(bool, last - first + 1);
    is_reached[0] = true;
    for (uint32_t i = first; i < last; i++) {
        const struct instruction *instruction = &instructions[i];
        if (!is_reached[i - first])
            continue;
        if (instruction->jumps_anywhere)
            return true;
        is_reached[i + 1 - first] |= instruction->falls_through;
        if (instruction->jumps_to > i && instruction->jumps_to <= last)
            is_reached[instruction->jumps_to - first] = true;
    }
    return is_reached[last - first];
}

void loops_find(struct annotation *annotation, struct piece *piece)
{
    const struct instruction *instructions = annotation->instructions.items;
    g_autofree uint32_t *lengths = g_new0(uint32_t, piece->count); // by first instruction
    for (uint32_t last = piece->first + piece->count; last-- > piece->first;) {
        uint32_t first = instructions[last].jumps_to;
        if (first <= last && last - first < LONGEST_LOOP && !lengths[first - piece->first] &&
            leads_to(instructions, first, last))
            lengths[first - piece->first] = last - first + 1;
    }
    piece->first_loop = annotation->loops.count;
    for (uint32_t i = 0; i < piece->count; i++) {
        uint32_t first = piece->first + i;
        if (lengths[i])
            vec_push(&annotation->loops, (struct loop){first, first + lengths[i] - 1,
                                                       annotation_add_account(annotation)});
    }
    piece->loop_count = annotation->loops.count - piece->first_loop;
}
