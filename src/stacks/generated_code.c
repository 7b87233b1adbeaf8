// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/generated_code.h"

#include "perfdata/code_trailer.h"
#include "stacks/hotspot_frames.h"

static enum jit_runtime runtime_of(struct generated_code *code, const struct space *space)
{
    struct known_runtime *known = &code->runtimes[(uintptr_t)space % G_N_ELEMENTS(code->runtimes)];
    if (known->space != space)
        *known = (struct known_runtime){space, jit_runtime_of(space)};
    return known->runtime;
}

// `frames` is what version 0.1.0 saw in the running process, and comes first.
static enum unspool_frame_layout find_layout(struct generated_code *code, const struct space *space,
                                             uint8_t frames, const struct unspool_sample *state)
{
    if (frames & JIT_FRAMES_ONLY_PADDING)
        return UNSPOOL_LAYOUT_PADDING_ONLY;
    if (frames & JIT_FRAMES_WITHOUT_FP)
        return UNSPOOL_LAYOUT_OPAQUE;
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

static bool find_version(const struct generated_code *code, uint64_t address,
                         struct code_version *version)
{
    const struct unwound *unwound = code->unwound;
    if (!find_generated(unwound->task.space, address))
        return false;
    if (!unwound->code)
        return code->target && code->target->find_code(code->target, &unwound->task,
                                                       unwound->record->time, address, version);
    const struct mapping *noted = space_find(unwound->code, address);
    if (noted)
        *version = *(const struct code_version *)noted->contents;
    return noted;
}

static bool find_code(void *context, uint64_t address, struct unspool_code *found)
{
    struct generated_code *code = context;
    struct code_version version;
    if (!find_version(code, address, &version))
        return false;
    bool is_contested = code->unwound->record->time < version.contested_until;
    code->is_contested |= is_contested;
    *found = is_contested && code->gives_rivals ? version.rival : version.code;
    found->may_be_newer = code->unwound->record->time < version.doubtful_until;
    return true;
}

static bool find_cfi(void *context, uint64_t address, struct unspool_code_cfi *cfi)
{
    const struct generated_code *code = context;
    const struct unwound *unwound = code->unwound;
    return code->dumps &&
           code->dumps->find_cfi(code->dumps, &unwound->task, unwound->record->time, address, cfi);
}

void generated_code_clear(struct generated_code *code)
{
    vec_free(&code->addresses);
    vec_free(&code->methods);
}

void generated_code_describe(struct generated_code *code, const struct unwound *unwound,
                             struct unspool_sample *state)
{
    struct code_trailer trailer = code_trailer_of(&unwound->sample);
    state->generated_frames = find_layout(code, unwound->task.space, trailer.frames, state);
    code->unwound = unwound;
    code->is_contested = code->gives_rivals = false;
    state->find_code = find_code;
    state->find_code_cfi = find_cfi;
    state->code_context = code;
    if (cursor_left(&trailer.bytes)) {
        code->in_trailer = (struct unspool_piece){UNSPOOL_PIECE_CODE, state->ip, trailer.bytes.at,
                                                  cursor_left(&trailer.bytes)};
        state->pieces = &code->in_trailer;
        state->piece_count = 1;
    }
}

enum unspool_stop generated_code_confirm(struct generated_code *code, const struct engine *engine,
                                         void *engine_state, const struct unspool_sample *state,
                                         struct unspool_trace *trace, enum unspool_stop stop)
{
    vec_reserve(&code->addresses, trace->capacity);
    vec_reserve(&code->methods, trace->capacity);
    struct unspool_trace other = {code->addresses.items, code->methods.items,
                                  .capacity = trace->capacity};
    code->gives_rivals = true;
    engine->walk(engine_state, code->unwound->task.space, state, &other);
    // Where there was no code before, the other walk just ends sooner.
    for (size_t i = 0; i < MIN(trace->count, other.count); i++) {
        if (trace->addresses[i] != other.addresses[i]) {
            trace->count = i;
            return UNSPOOL_STOP_NO_INFO;
        }
    }
    return stop;
}
