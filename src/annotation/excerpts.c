// SPDX-License-Identifier: GPL-3.0-or-later
#include "annotation/excerpts.h"

// In instructions.
enum {
    // A sample is often taken a few instructions after the one that was slow.
    CONTEXT_BEFORE = 4,
    CONTEXT_AFTER = 2,
    SHORT_PIECE = 24, // is shown whole
    SHORT_LOOP = 40,
    SHORT_GAP = 3, // takes no more room than leaving it out
};

static const struct loop *innermost_loop(const struct annotation *annotation,
                                         const struct piece *piece, uint32_t instruction)
{
    const struct loop *best = NULL;
    for (uint32_t i = 0; i < piece->loop_count; i++) {
        const struct loop *loop = &annotation->loops.items[piece->first_loop + i];
        if (loop->first <= instruction && instruction <= loop->last &&
            (!best || loop->last - loop->first < best->last - best->first))
            best = loop;
    }
    return best;
}

static struct excerpt surroundings(const struct annotation *annotation, const struct piece *piece,
                                   uint32_t hot)
{
    uint32_t last = piece->first + piece->count - 1;
    if (piece->count <= SHORT_PIECE)
        return (struct excerpt){piece, piece->first, .last = last};
    struct excerpt around = {piece, hot - MIN(hot - piece->first, CONTEXT_BEFORE),
                             .last = MIN(hot + CONTEXT_AFTER, last)};
    const struct loop *loop = innermost_loop(annotation, piece, hot);
    if (loop && loop->last - loop->first < SHORT_LOOP) {
        around.first = MIN(around.first, loop->first);
        around.last = MAX(around.last, loop->last);
    }
    return around;
}

static void add_excerpt(excerpts *found, struct excerpt excerpt)
{
    for (; found->count && vec_last(found).piece == excerpt.piece &&
           vec_last(found).last + SHORT_GAP + 1 >= excerpt.first;
         found->count--) {
        excerpt.first = MIN(excerpt.first, vec_last(found).first);
        excerpt.last = MAX(excerpt.last, vec_last(found).last);
    }
    vec_push(found, excerpt);
}

static int compare_excerpts(const void *first, const void *second)
{
    const struct excerpt *left = first, *right = second;
    return COMPARE(right->heat, left->heat)
               ?: COMPARE(left->piece, right->piece) ?: COMPARE(left->first, right->first);
}

void excerpts_find(const struct annotation *annotation, double min_percent, excerpts *found)
{
    const struct instruction *instructions = annotation->instructions.items;
    VEC_FOREACH(piece, &annotation->pieces)
        for (uint32_t i = piece->first; i < piece->first + piece->count; i++)
            if (annotation_reaches(annotation, instructions[i].account, min_percent))
                add_excerpt(found, surroundings(annotation, piece, i));
    VEC_FOREACH(excerpt, found)
        for (uint32_t i = excerpt->first; i <= excerpt->last; i++)
            excerpt->heat += annotation_heat(annotation, instructions[i].account);
    vec_sort(found, compare_excerpts);
}
