// SPDX-License-Identifier: LGPL-3.0-or-later
#include "generated_code.h"

enum {
    ID_OF_ABSENCE = 1
};

struct unspool_code generated_piece_at(const struct frame_state *frame, uint64_t address)
{
    const struct unspool_sample *sample = frame->sample;
    struct region given = memory_find(&frame->memory, UNSPOOL_PIECE_CODE, address);
    if (given.size)
        return (struct unspool_code){
            .address = given.address, .bytes = given.bytes, .size = given.size};
    struct unspool_code code = {0};
    if (sample->find_code && sample->find_code(sample->code_context, address, &code) &&
        address - code.address < code.size)
        return code;
    return (struct unspool_code){.id = ID_OF_ABSENCE};
}

static bool answers(const struct viewed_piece *piece, uint64_t address)
{
    return address - piece->code.address < piece->code.size || address == piece->asked;
}

static struct cursor rest_of_piece(struct generated_view *view, uint64_t address)
{
    if (!view->count || !answers(&view->pieces[view->last], address)) {
        unsigned index = 0;
        while (index < view->count && !answers(&view->pieces[index], address))
            index++;
        if (index == GENERATED_MAX_PIECES)
            return (struct cursor){0};
        if (index == view->count)
            view->pieces[view->count++] =
                (struct viewed_piece){address, generated_piece_at(view->frame, address)};
        view->last = index;
    }
    const struct unspool_code *code = &view->pieces[view->last].code;
    uint64_t offset = address - code->address;
    if (offset >= code->size)
        return (struct cursor){0};
    return cursor_over((const uint8_t *)code->bytes + offset, code->size - offset);
}

__attribute__((noinline)) static struct cursor read_across_pieces(struct generated_view *view,
                                                                  uint64_t address)
{
    struct cursor bytes = rest_of_piece(view, address);
    size_t size = cursor_left(&bytes);
    if (!size || size >= GENERATED_SEAM_BYTES)
        return bytes;
    struct cursor next = rest_of_piece(view, address + size);
    size_t more =
        cursor_left(&next) < GENERATED_SEAM_BYTES ? cursor_left(&next) : GENERATED_SEAM_BYTES;
    cursor_copy(&bytes, view->seam, size);
    cursor_copy(&next, view->seam + size, more);
    return cursor_over(view->seam, size + more);
}

static struct cursor read_code(struct code_reader *reader, uint64_t address)
{
    struct generated_view *view = (struct generated_view *)reader;
    const struct unspool_code *last = &view->pieces[view->last].code;
    uint64_t offset = address - last->address;
    if (offset >= last->size || last->size - offset < GENERATED_SEAM_BYTES)
        return read_across_pieces(view, address);
    return cursor_over((const uint8_t *)last->bytes + offset, last->size - offset);
}

void generated_view_init(struct generated_view *view, const struct frame_state *frame)
{
    view->reader.read = read_code;
    view->code = (struct code){.word_size = frame->arch->word_size,
                               .aligns_all_calls = layout_saves_fp(frame->generated_frames),
                               .reader = &view->reader};
    view->frame = frame;
    view->count = view->last = 0;
    view->pieces[0] = (struct viewed_piece){0};
}

bool generated_view_may_be_newer(const struct generated_view *view)
{
    for (unsigned i = 0; i < view->count; i++)
        if (view->pieces[i].code.may_be_newer)
            return true;
    return false;
}
