// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/sample_unwinder.h"

#include "perfdata/callchain.h"
#include "stacks/generated_code.h"
#include "stacks/lbr_chain.h"
#include "stacks/signal_frames.h"
#include "unwind/walk/precise_chain.h"

struct running_engine {
    const struct engine *engine;
    void *state;
};

struct sample_unwinder {
    const struct unwind_context *context;
    struct register_layout layout;
    struct running_engine first, second;
    struct unspool_walker *walker; // for all but the user half's own walk
    struct generated_code generated;
    struct kernel_chain_checker *kernel_checker;
};

// One sample on its way to a chain.
struct job {
    const struct unwound *unwound;
    struct callchain by_kernel;
    bool in_kernel;
    bool is_precise;                          // the sample's address is from before the interrupt
    bool has_no_kernel_half;                  // since only skid has led there
    struct cursor kernel_copy, checked_chain; // the payloads of notes, or empty
};

static struct running_engine start_engine(const struct engine *engine, struct modules *modules)
{
    return (struct running_engine){engine, engine ? engine->create(modules) : NULL};
}

struct sample_unwinder *sample_unwinder_new(const struct unwind_context *context)
{
    struct sample_unwinder unwinder = {
        .context = context,
        .layout.family = context->family,
        .first = start_engine(context->options->engine ?: &engine_unspool, context->modules),
        .second = start_engine(context->options->against, context->modules),
        .walker = unspool_walker_new(),
        .generated = {.target = context->code_target, .dumps = context->dumps},
        .kernel_checker = kernel_chain_checker_new(context->kernel_origin),
    };
    if (!unwinder.walker)
        g_error("out of memory");
    return g_memdup2(&unwinder, sizeof unwinder);
}

void sample_unwinder_free(struct sample_unwinder *unwinder)
{
    unwinder->first.engine->destroy(unwinder->first.state);
    if (unwinder->second.engine)
        unwinder->second.engine->destroy(unwinder->second.state);
    unspool_walker_free(unwinder->walker);
    generated_code_clear(&unwinder->generated);
    kernel_chain_checker_free(unwinder->kernel_checker);
    g_free(unwinder);
}

void sample_unwinder_prefetch(struct sample_unwinder *unwinder, const struct unwound *unwound)
{
    const struct running_engine *running = &unwinder->first;
    struct unspool_sample state;
    if (running->engine->prefetch && cursor_left(&unwound->sample.stack) &&
        user_state_glance(&unwinder->layout, unwound->record, &unwound->sample, &state) ==
            NO_OBSTACLE)
        running->engine->prefetch(running->state, unwound->task.space, &state);
}

static struct unspool_trace room_after(struct unspool_trace trace, size_t used)
{
    return (struct unspool_trace){.addresses = trace.addresses + used,
                                  .methods = trace.methods + used,
                                  .capacity = trace.capacity - used};
}

static void copy_kernels_chain(struct cursor entries, struct unspool_trace *trace)
{
    for (trace->count = 0; cursor_left(&entries) && trace->count < trace->capacity;
         trace->count++) {
        bool is_return = trace->count > 0;
        trace->addresses[trace->count] = cursor_u64(&entries) - is_return;
        trace->methods[trace->count] = is_return ? UNSPOOL_METHOD_KERNEL : UNSPOOL_METHOD_SAMPLED;
    }
}

static void keep_only(uint64_t ip, struct unspool_trace *trace)
{
    trace->addresses[0] = ip;
    trace->methods[0] = UNSPOOL_METHOD_SAMPLED;
    trace->count = ip != 0;
}

static bool fills_kernels_limit(const struct job *job, size_t frames)
{
    size_t limit = job->unwound->record->event->attr.sample_max_stack;
    return frames >= (limit ?: PERF_MAX_STACK_DEPTH);
}

static uint64_t first_entry(struct cursor entries)
{
    return cursor_u64(&entries);
}

static enum unspool_stop trace_interrupted_kernel(struct sample_unwinder *unwinder,
                                                  const struct job *job,
                                                  struct unspool_trace *trace)
{
    enum unspool_stop stop;
    if (cursor_left(&job->kernel_copy) &&
        kernel_walk(unwinder->context->kernel, job->unwound->task.kernel, unwinder->walker,
                    job->kernel_copy, job->unwound->sample.ip, trace, &stop) &&
        (unwinder->context->options->against_kernel ||
         !kernel_knows_better(job->by_kernel.kernel, trace)))
        return stop;
    if (cursor_left(&job->checked_chain) &&
        (kernel_chain_load(job->checked_chain, first_entry(job->by_kernel.kernel), trace, &stop) ||
         kernel_chain_load(job->checked_chain, job->unwound->sample.ip, trace, &stop)))
        return stop;
    copy_kernels_chain(job->by_kernel.kernel, trace);
    if (trace->count) {
        bool was_capped = fills_kernels_limit(job, trace->count);
        stop = kernel_chain_check(unwinder->kernel_checker, job->unwound->task.kernel,
                                  job->unwound->record, &job->unwound->sample, trace);
        return was_capped ? UNSPOOL_STOP_TOO_DEEP : stop;
    }
    if (!job->in_kernel)
        return UNSPOOL_STOP_ROOT;
    keep_only(job->unwound->sample.ip, trace);
    return UNSPOOL_STOP_NO_REGISTERS;
}

static enum unspool_stop trace_kernel(struct sample_unwinder *unwinder, const struct job *job,
                                      struct unspool_trace *trace)
{
    if (job->has_no_kernel_half)
        return UNSPOOL_STOP_ROOT;
    enum unspool_stop stop = trace_interrupted_kernel(unwinder, job, trace);
    uint64_t event_ip = job->unwound->sample.ip;
    if (job->is_precise && trace->count && trace->addresses[0] != event_ip &&
        !precise_chain_rewind_unread(event_ip, trace))
        return UNSPOOL_STOP_STACK_MOVED;
    return stop;
}

// Where the program was when the interrupt came, by the kernel's chain; or 0.
static uint64_t interrupted_user_ip(const struct job *job)
{
    return first_entry(job->by_kernel.user);
}

// The address of a precise event in the program, if the program may have run on since; or else 0.
static uint64_t skidded_user_ip(const struct job *job)
{
    if (!job->is_precise || job->in_kernel)
        return 0;
    // An inexact address is that of the next instruction, and a skid of none leaves it there.
    uint64_t ip = job->unwound->sample.ip;
    bool is_exact = job->unwound->record->misc & PERF_RECORD_MISC_EXACT_IP;
    return is_exact || interrupted_user_ip(job) != ip ? ip : 0;
}

static enum unspool_stop follow_lbr(struct sample_unwinder *unwinder, const struct job *job,
                                    struct unspool_trace *trace)
{
    const struct unwound *unwound = job->unwound;
    struct module_space mapped;
    module_space_init(&mapped, unwinder->context->modules, unwound->task.space);
    return lbr_chain_read(unwinder->walker, &mapped.view, unwound->record, &unwound->sample,
                          job->in_kernel ? interrupted_user_ip(job) : unwound->sample.ip,
                          skidded_user_ip(job), trace);
}

static enum unspool_stop follow_frame_pointers(struct sample_unwinder *unwinder,
                                               const struct job *job, struct unspool_trace *trace)
{
    const struct unwound *unwound = job->unwound;
    copy_kernels_chain(job->by_kernel.user, trace);
    bool was_capped =
        fills_kernels_limit(job, trace->count + cursor_left(&job->by_kernel.kernel) / 8);
    uint64_t last = trace->addresses[trace->count - 1];
    struct module_space mapped;
    module_space_init(&mapped, unwinder->context->modules, unwound->task.space);
    uint64_t link_register =
        user_state_link_register(unwinder->context->family, unwound->record, &unwound->sample);
    uint64_t event_ip = skidded_user_ip(job);
    enum unspool_stop stop =
        event_ip ? precise_chain_check(unwinder->walker, &mapped.view, event_ip, trace)
                 : unspool_check_chain(unwinder->walker, &mapped.view, link_register, trace);
    bool goes_on = was_capped && trace->addresses[trace->count - 1] == last;
    return stop != UNSPOOL_STOP_ROOT && goes_on ? UNSPOOL_STOP_TOO_DEEP : stop;
}

static enum unspool_stop walk_user(struct sample_unwinder *unwinder,
                                   const struct running_engine *running,
                                   const struct unwound *unwound, struct unspool_sample *state,
                                   struct unspool_trace *trace)
{
    struct stack_source *stacks = unwinder->context->stacks;
    // Two engines are compared on what both can use.
    if (!(stacks || unwound->pieces) || !running->engine->walk_with_reach ||
        unwinder->second.engine)
        return running->engine->walk(running->state, unwound->task.space, state, trace);
    if (unwound->pieces) {
        state->pieces = unwound->pieces->pieces.items;
        state->piece_count = unwound->pieces->pieces.count;
        state->stack_hit_limit = true; // the pieces say where the holes are
    }
    struct reach reach;
    enum unspool_stop stop =
        running->engine->walk_with_reach(running->state, unwound->task.space, state, trace, &reach);
    if (stacks)
        stacks->learn(stacks, &unwound->sample, state->registers[unwinder->layout.sp.number], stop,
                      &reach);
    return stop;
}

static enum unspool_stop trace_user(struct sample_unwinder *unwinder,
                                    const struct running_engine *running, const struct job *job,
                                    struct unspool_trace *trace)
{
    const struct unwound *unwound = job->unwound;
    const struct sample *sample = &unwound->sample;
    enum unspool_stop obstacle = UNSPOOL_STOP_NO_REGISTERS;
    uint64_t ip = job->in_kernel ? 0 : sample->ip;
    if (sample->register_abi &&
        (unwound->record->event->attr.sample_type & PERF_SAMPLE_STACK_USER)) {
        struct unspool_sample state;
        obstacle = user_state_read(&unwinder->layout, unwound->record, sample, &state);
        // Within execve(), the registers are still those of the program that has just gone.
        if (obstacle == NO_OBSTACLE && job->in_kernel && !space_find(unwound->task.space, state.ip))
            obstacle = UNSPOOL_STOP_NO_REGISTERS;
        if (obstacle == NO_OBSTACLE) {
            if (job->is_precise) {
                state.event_ip = skidded_user_ip(job);
                state.interrupt_ip = interrupted_user_ip(job);
            }
            generated_code_describe(&unwinder->generated, unwound, &state);
            state.wants_tail_calls = !unwinder->second.engine; // the other would have none
            enum unspool_stop stop = walk_user(unwinder, running, unwound, &state, trace);
            if (unwinder->generated.is_contested)
                stop = generated_code_confirm(&unwinder->generated, running->engine, running->state,
                                              &state, trace, stop);
            if (!job->in_kernel || !registers_are_half_replaced(&state, trace))
                return stop;
            trace->count = MIN(trace->count, 1);
            return UNSPOOL_STOP_NO_REGISTERS;
        }
        // The kernel has followed frame pointers from the same registers.
        if (obstacle != UNSPOOL_STOP_UNKNOWN_ARCH && job->is_precise) {
            keep_only(ip, trace);
            return obstacle;
        }
    }
    bool is_kernel_thread =
        job->in_kernel && !unwound->task.space && !sample->register_abi && sample->pid != -1;
    if (attr_has_lbr_call_stack(&unwound->record->event->attr) && !is_kernel_thread)
        return follow_lbr(unwinder, job, trace);
    if (cursor_left(&job->by_kernel.user))
        return follow_frame_pointers(unwinder, job, trace);
    keep_only(ip, trace);
    return is_kernel_thread ? UNSPOOL_STOP_ROOT : obstacle;
}

// An interrupt comes a moment after its event, and may find the thread in the other mode.
static void allow_for_skid(struct job *job, enum cpu_family family)
{
    const struct record *record = job->unwound->record;
    job->is_precise = sample_is_precise(family, record);
    job->has_no_kernel_half = job->in_kernel ? record->event->attr.exclude_kernel : job->is_precise;
}

// A precise event in the kernel, whose interrupt came when the program was running again.
static bool has_left_kernel(const struct job *job)
{
    return job->is_precise && job->in_kernel && !job->has_no_kernel_half &&
           !job->unwound->record->event->attr.exclude_callchain_kernel &&
           !cursor_left(&job->by_kernel.kernel) &&
           job->unwound->record->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

static struct chain trace_both(struct sample_unwinder *unwinder,
                               const struct running_engine *running, const struct job *job,
                               struct unspool_trace room)
{
    struct chain chain = {.addresses = room.addresses, .methods = room.methods};
    struct unspool_trace kernel = {
        .addresses = room.addresses, .methods = room.methods, .capacity = room.capacity / 2};
    chain.kernel_stop = trace_kernel(unwinder, job, &kernel);
    struct unspool_trace user = room_after(room, kernel.count);
    chain.user_stop =
        has_left_kernel(job) ? UNSPOOL_STOP_STACK_MOVED : trace_user(unwinder, running, job, &user);
    // With nothing else to show, the address in the kernel is better than none.
    if (job->has_no_kernel_half && job->in_kernel && !user.count)
        keep_only(job->unwound->sample.ip, &kernel);
    chain.kernel_count = kernel.count;
    chain.count = kernel.count + user.count;
    return chain;
}

bool sample_unwind(struct sample_unwinder *unwinder, struct unwound *unwound,
                   const struct record *deferred, struct unspool_trace room)
{
    const struct pipeline_options *options = unwinder->context->options;
    bool engine_was_named = options->engine || options->against;
    room.capacity = CHAIN_MAX_FRAMES;
    if (chain_load(&unwound->sample, &room, &unwound->chain))
        return !engine_was_named && !options->against_kernel;
    if (engine_was_named && !(unwound->record->event->attr.sample_type & PERF_SAMPLE_STACK_USER))
        return false;

    unsigned mode = unwound->record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct job job = {
        .unwound = unwound,
        .by_kernel = callchain_of_sample(&unwound->sample),
        .in_kernel = mode == PERF_RECORD_MISC_KERNEL,
    };
    allow_for_skid(&job, unwinder->context->family);
    struct note note;
    if (unwound->kernel_note && note_parse(unwound->kernel_note, &note))
        *(note.kind == NOTE_KERNEL_STACK ? &job.kernel_copy : &job.checked_chain) = note.payload;
    if (deferred)
        job.by_kernel.user = callchain_of_deferred(deferred).user;
    unwound->chain = trace_both(unwinder, &unwinder->first, &job, room);

    if (options->against || options->against_kernel) {
        if (options->against_kernel)
            job.kernel_copy = (struct cursor){0};
        room = room_after(room, unwound->chain.count);
        room.capacity = CHAIN_MAX_FRAMES;
        unwound->second_opinion = trace_both(
            unwinder, options->against ? &unwinder->second : &unwinder->first, &job, room);
    }
    return true;
}
