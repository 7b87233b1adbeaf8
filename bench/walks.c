// SPDX-License-Identifier: GPL-3.0-or-later
// Two measurements on a recording with stack copies, printed as "NAME VALUE" lines: the time that
// each engine takes for a frame once it is warm, and the floor, which is the time that it takes
// just to touch the bytes that the walks needed.
#include "perfdata/header.h"
#include "stacks/pipeline.h"
#include "stacks/user_state.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    KEPT_SAMPLES = 250, // few enough for their frames to stay in the second-level cache
    KEEP_EVERY = 800,
    ROUNDS = 5,
    LEAST_ROUND = 100000, // microseconds
    PREFETCH_DISTANCE = 32,
};

struct kept_sample {
    const struct space *space;
    struct unspool_sample state;
};

// The whole file in one mapping, so that a pointer tells an offset.
struct bench {
    struct source source;
    struct block block;
    const uint8_t *file;
    struct cursor unread;
    VEC(uint64_t) needed;
    VEC(struct kept_sample) kept;
    uint64_t samples;
};

static struct error *next_record(struct source *source, struct record *record)
{
    struct bench *bench = (struct bench *)source;
    record_parse(&bench->unread, &bench->block, record);
    return NULL;
}

static struct error *ignore_record(void *context G_GNUC_UNUSED,
                                   const struct record *record G_GNUC_UNUSED,
                                   const struct task *task G_GNUC_UNUSED)
{
    return NULL;
}

static struct error *note_sample(void *context, const struct unwound *unwound)
{
    struct bench *bench = context;
    const struct sample *sample = &unwound->sample;
    struct kept_sample kept = {.space = unwound->task.space};
    struct register_layout layout = {.family = cpu_family_of(bench->source.recording)};
    if (!sample->register_abi || user_state_read(&layout, unwound->record, sample, &kept.state))
        return NULL;
    if (bench->samples++ % KEEP_EVERY == 0 && bench->kept.count < KEPT_SAMPLES) {
        kept.state.stack = g_memdup2(kept.state.stack, kept.state.stack_size);
        vec_push(&bench->kept, kept);
    }

    vec_push(&bench->needed, unwound->record->bytes - bench->file);
    vec_push(&bench->needed, sample->registers.at - bench->file);
    struct cursor stack = sample->stack;
    for (uint32_t i = unwound->chain.kernel_count + 1; i < unwound->chain.count; i++) {
        while (!stack.failed && cursor_u64(&stack) != unwound->chain.addresses[i] + 1)
            continue;
        if (!stack.failed)
            vec_push(&bench->needed, stack.at - 8 - bench->file);
    }
    return NULL;
}

static size_t walk_all(const struct bench *bench, const struct engine *engine, void *state,
                       struct unspool_trace *trace)
{
    size_t frames = 0;
    VEC_FOREACH(kept, &bench->kept) {
        engine->walk(state, kept->space, &kept->state, trace);
        frames += trace->count;
    }
    return frames;
}

static double nanoseconds_per_frame(const struct bench *bench, const struct engine *engine)
{
    OWNED(modules) *modules = modules_new();
    g_autofree uint64_t *addresses = g_new(uint64_t, CHAIN_MAX_FRAMES);
    g_autofree uint8_t *methods = g_new(uint8_t, CHAIN_MAX_FRAMES);
    struct unspool_trace trace = {
        .addresses = addresses, .methods = methods, .capacity = CHAIN_MAX_FRAMES};
    void *state = engine->create(modules);
    walk_all(bench, engine, state, &trace);
    double best = G_MAXDOUBLE;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = g_get_monotonic_time(), elapsed;
        size_t frames = 0;
        do
            frames += walk_all(bench, engine, state, &trace);
        while ((elapsed = g_get_monotonic_time() - start) < LEAST_ROUND);
        best = MIN(best, 1e3 * elapsed / frames);
    }
    engine->destroy(state);
    return best;
}

static double floor_seconds(const struct bench *bench, const struct input *input)
{
    double best = G_MAXDOUBLE;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = g_get_monotonic_time();
        uint8_t *file = mmap(NULL, input->file_size, PROT_READ, MAP_SHARED, input->fd, 0);
        for (size_t i = 0; i < bench->needed.count; i++) {
            __builtin_prefetch(
                file + bench->needed.items[MIN(i + PREFETCH_DISTANCE, bench->needed.count - 1)]);
            (void)*(volatile uint8_t *)(file + bench->needed.items[i]);
        }
        munmap(file, input->file_size);
        best = MIN(best, (g_get_monotonic_time() - start) / 1e6);
    }
    return best;
}

static struct error *measure(const char *path, struct bench *bench)
{
    OWNED(recording) *recording = recording_new();
    CLEANUP(input_close) struct input input;
    struct header header;
    TRY(input_open(&input, path, 1));
    TRY(header_read(&input, recording, &header));
    bench->source = (struct source){.recording = recording, .next = next_record};
    bench->file = mmap(NULL, input.file_size, PROT_READ, MAP_SHARED, input.fd, 0);
    if (bench->file == MAP_FAILED)
        return error_from_errno(errno, "cannot map it");
    bench->unread = cursor_over(bench->file, MIN(header.data_end, input.file_size));
    cursor_take(&bench->unread, input_offset(&input));

    const struct pipeline_options options = {.threads = 1};
    OWNED(pipeline) *pipeline = pipeline_new(&bench->source, &options);
    TRY(pipeline_run(
        pipeline,
        &(struct sink){.sample = note_sample, .record = ignore_record, .context = bench}));
    if (!bench->kept.count)
        return error_new("it has no plain stack copies");
    const struct engine *engines[] = {&engine_unspool, &engine_libunwind, &engine_libdw};
    for (size_t i = 0; i < G_N_ELEMENTS(engines); i++)
        printf("%s %.2f\n", engines[i]->name, nanoseconds_per_frame(bench, engines[i]));
    printf("floor %.4f\n", floor_seconds(bench, &input));
    return NULL;
}

int main(int argc, char **argv)
{
    elf_version(EV_CURRENT);
    struct bench bench = {.block.references = 1};
    struct error *error = argc == 2 ? error_wrap(measure(argv[1], &bench), "%s", argv[1])
                                    : error_new("usage: walks RECORDING");
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
