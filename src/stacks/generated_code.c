// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/generated_code.h"

#include "stacks/hotspot_frames.h"

static enum jit_runtime runtime_of(struct generated_code *code, const struct space *space)
{
    struct known_runtime *known = &code->runtimes[(uintptr_t)space % G_N_ELEMENTS(code->runtimes)];
    if (known->space != space)
        *known = (struct known_runtime){space, jit_runtime_of(space)};
    return known->runtime;
}

// `frames` is what the recorder saw in the running process, and comes first.
static enum unspool_frame_layout find_layout(struct generated_code *code, const struct space *space,
                                             uint8_t frames, const struct unspool_sample *state)
{
    if (frames & JIT_FRAMES_ONLY_PADDING)
        return UNSPOOL_LAYOUT_PADDING_ONLY;
    if (frames & JIT_FRAMES_WITHOUT_FP)
        return UNSPOOL_LAYOUT_OPAQUE;
    if (frames & JIT_FRAMES_WITH_FP)
        return UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER;
    switch (runtime_of(code, space)) {
    case JIT_RUNTIME_V8:
        return UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER;
    case JIT_RUNTIME_HOTSPOT:
        return hotspot_shows_frame_pointers(space, state) ? UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER
                                                          : UNSPOOL_LAYOUT_SAVES_FRAME_POINTER;
    case JIT_RUNTIME_UNKNOWN:
        break;
    }
    return UNSPOOL_LAYOUT_FRAME_POINTER;
}

void generated_code_describe(struct generated_code *code, const struct space *space,
                             const struct sample *sample, struct unspool_sample *state)
{
    struct code_trailer trailer;
    code_trailer_parse(sample, state->ip, &trailer);
    state->generated_frames = find_layout(code, space, trailer.frames, state);
    for (size_t i = 0; i < trailer.count; i++) {
        const struct code_piece *piece = &trailer.pieces[i];
        code->pieces[i] = (struct unspool_piece){UNSPOOL_PIECE_CODE, piece->address,
                                                 piece->bytes.at, cursor_left(&piece->bytes)};
    }
    state->pieces = code->pieces;
    state->piece_count = trailer.count;
}
