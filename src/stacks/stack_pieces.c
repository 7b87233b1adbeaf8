// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/stack_pieces.h"

#include "perfdata/stack_notes.h"

enum {
    PIECES_MAX = 4096, // more than a recorder makes
    SMALLEST_PAGE = 4096,
};

void stack_pieces_free(struct stack_pieces *pieces)
{
    VEC_FOREACH(note, &pieces->notes)
        block_release(note->block);
    vec_free(&pieces->notes);
    vec_free(&pieces->pieces);
    g_free(pieces);
}

static void keep_only_those_of(struct stack_pieces **waiting, int32_t tid, uint64_t time)
{
    if (*waiting && ((*waiting)->tid != tid || (*waiting)->notes.items[0].time != time))
        g_clear_pointer(waiting, stack_pieces_free);
}

static struct unspool_piece piece_of(const struct stack_note *note)
{
    size_t size = cursor_left(&note->bytes);
    if (size)
        return (struct unspool_piece){UNSPOOL_PIECE_STACK, note->address, note->bytes.at, size};
    return (struct unspool_piece){UNSPOOL_PIECE_HOLE, note->address, NULL,
                                  SMALLEST_PAGE - note->address % SMALLEST_PAGE};
}

void stack_pieces_add(struct stack_pieces **waiting, const struct record *note)
{
    struct stack_note contents;
    if (!stack_note_parse(note, &contents) || (*waiting && (*waiting)->notes.count == PIECES_MAX)) {
        block_release(note->block);
        return;
    }
    keep_only_those_of(waiting, contents.tid, note->time);
    struct stack_pieces *pieces = *waiting = *waiting ?: g_new0(struct stack_pieces, 1);
    pieces->tid = contents.tid;
    vec_push(&pieces->notes, *note);
    vec_push(&pieces->pieces, piece_of(&contents));
}

struct stack_pieces *stack_pieces_claim(struct stack_pieces **waiting, const struct record *sample)
{
    keep_only_those_of(waiting, record_thread(sample).tid, sample->time);
    return g_steal_pointer(waiting);
}
