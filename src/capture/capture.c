// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/capture.h"

#include "base/diag.h"
#include "base/soft_limit.h"
#include "capture/live/file_stamp.h"
#include "capture/session.h"
#include "events/tracepoint.h"
#include "perfdata/mapping_note.h"

#include <sys/utsname.h>

enum {
    STEADY_RING_SIZE = 8 << 20, // 128 samples
    BURST_RING_SIZE = 32 << 20,
    ALL_RINGS_SIZE = 512 << 20,
};

static struct error *choose_cpus(const struct capture_options *options, number_list *cpus)
{
    g_autofree char *online = sysfs_read("/sys/devices/system/cpu/online");
    if (!online || !numbers_parse(online, cpus))
        return error_new("cannot list the CPUs; is /sys mounted?");
    VEC_FOREACH(cpu, &options->cpus) {
        if (!numbers_contain(cpus, *cpu))
            return error_usage("CPU %d is not online; the CPUs are %s", *cpu, online);
    }
    if (options->cpus.count)
        cpus->count = 0;
    VEC_FOREACH(cpu, &options->cpus)
        vec_push(cpus, *cpu);
    numbers_normalize(cpus);
    return NULL;
}

static size_t choose_ring_size(const struct event_list *events, size_t cpu_count)
{
    uint64_t rate = 0;
    for (size_t i = 0; i < events->specs.count; i = event_list_next_whole(events, i)) {
        const struct perf_event_attr *attr = &events->specs.items[i].attr;
        rate += attr->freq ? attr->sample_freq : UINT32_MAX;
    }
    return MIN(rate <= 1000 ? STEADY_RING_SIZE : BURST_RING_SIZE,
               ALL_RINGS_SIZE / MAX(cpu_count, 1));
}

// The small rings come first, and those of the samples take what is left of the locked memory.
static struct error *open_rings(struct capture *capture)
{
    OWNED_NUMBERS cpus = {0};
    TRY(choose_cpus(capture->options, &cpus));
    doorbell_open(&capture->bell, &cpus);
    if (target_is_command(capture->options) && target_has_thread_counts(capture->options))
        TRY(counters_follow(&capture->counters, &capture->events, &cpus, capture->stop.child.pid));
    size_t size = capture->options->ring_size ?: choose_ring_size(&capture->events, cpus.count);
    size_t taken = counters_locked_bytes(&capture->counters) + cpus.count * 2 * getpagesize() +
                   stack_reader_locked_bytes(cpus.count);
    TRY(rings_open(&cpus, size, taken, &capture->rings));
    size_t smallest = size;
    VEC_FOREACH(ring, &capture->rings)
        smallest = MIN(smallest, ring->size);
    if (capture->options->ring_size && smallest < ring_size_within(size))
        diag_warn("a ring has %zu KiB, not the %zu of -m, since no more memory could be locked; "
                  "raise 'ulimit -l' or kernel.perf_event_mlock_kb",
                  smallest >> 10, size >> 10);
    return NULL;
}

static struct error *open_events(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    capture->sampling = (struct sampling){.options = options,
                                          .events = &capture->events,
                                          .access = &capture->access,
                                          .rings = &capture->rings};
    if (target_is_running(options)) {
        TRY(attach_targets(options, &capture->sampling, &capture->threads));
        if (target_has_thread_counts(options))
            TRY(counters_attach(&capture->counters, &capture->events, &capture->threads));
        VEC_FOREACH(thread, &capture->threads)
            doorbell_add(&capture->bell, thread->tid, &capture->events.specs.items[0].attr);
        return NULL;
    }
    pid_t pid = target_is_cpus(options) ? -1 : capture->stop.child.pid;
    TRY(sampling_add(&capture->sampling, pid));
    doorbell_add(&capture->bell, pid, &capture->events.specs.items[0].attr);
    return NULL;
}

static struct error *copy_kernel_stacks(struct capture *capture)
{
    const struct event_spec *specs = capture->events.specs.items;
    VEC_FOREACH(ring, &capture->rings)
        TRY(kernel_copier_add_ring(capture->copier, ring->cpu, ring->fd, &specs[0].attr));
    VEC_FOREACH(descriptor, &capture->sampling.descriptors) {
        if (descriptor->event != NO_ID)
            TRY(kernel_copier_add_event(capture->copier, descriptor->fd,
                                        &specs[descriptor->event].attr));
    }
    return NULL;
}

static struct error *hand_events_down(struct capture *capture)
{
    bool are_inherited = true;
    VEC_FOREACH(spec, &capture->events.specs)
        are_inherited &= spec->attr.inherit;
    if (are_inherited)
        TRY(child_replace(&capture->stop.child));
    counters_greet(&capture->counters, capture->stop.child.pid);
    return NULL;
}

static void describe(struct capture *capture)
{
    struct recording *recording = capture->source.recording = recording_new();
    struct utsname system;
    uname(&system);
    recording->arch = g_strdup(system.machine);
    recording->os_release = g_strdup(system.release);
    recording->tracing_data = tracepoint_describe(&capture->events);
    recording->is_ours = true;
    VEC_FOREACH(spec, &capture->events.specs)
        recording_add_event(recording, &spec->attr, spec->name);
    plan_add_sideband(&recording->events.items[0]->attr, capture->options, &capture->events,
                      &capture->access);
    VEC_FOREACH(descriptor, &capture->sampling.descriptors) {
        uint32_t index = descriptor->event == NO_ID ? 0 : descriptor->event;
        recording_add_id(recording, recording->events.items[index], descriptor->id);
    }
}

static void describe_kernel(struct capture *capture)
{
    struct module_watch *modules = &capture->modules;
    if (!modules->layout && capture->access.sees_kernel)
        modules->layout = kernel_layout_outline();
    const struct kernel_layout *layout = modules->layout;
    if (!layout)
        return;
    module_watch_start(modules, &capture->snapshot);
    // The build id keeps other tools from taking names from another kernel.
    struct build_id id = layout->kernel->build_id;
    if (id.size)
        vec_push(&capture->source.recording->files,
                 (struct listed_file){g_strdup(KERNEL_PATH), id, .is_kernel = true});
}

static struct error *next_record(struct source *source, struct record *record)
{
    struct capture *capture = (struct capture *)source;
    if (record_parse(&capture->unread_snapshot, &capture->snapshot_block, record)) {
        file_stamp_mark(record);
    } else {
        queue_next(capture->queue, record);
        mapping_watch_collect(capture->watch, record);
    }
    return NULL;
}

struct error *capture_open(const struct capture_options *options, struct capture **result)
{
    OWNED(capture) *capture = g_new(struct capture, 1);
    *capture = (struct capture){
        .source = {.next = next_record},
        .options = options,
        .stop = {.signal_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER},
        .binaries = binaries_new(&(struct binaries_options){.is_live = true}),
        .queue = queue_new(),
        .snapshot = {.records = g_byte_array_new(), .has_data_maps = options->wants_data_maps},
        .snapshot_block.references = 1};
    capture->code = code_copier_new(capture->binaries);
    capture->source.live = code_copier_target(capture->code);
    TRY(access_probe(&capture->access));
    TRY(plan_events(options, &capture->access, &capture->events));
    capture->snapshot.has_all_maps = plan_keeps_data(options, &capture->events);
    if (options->command)
        TRY(child_fork(options->command, options->keep_stdout_clear, &capture->stop.child));
    TRY(stop_condition_catch_signals(&capture->stop));
    // After the fork, so that the command keeps the limits that it was given.
    soft_limit_raise(RLIMIT_NOFILE);
    soft_limit_raise(RLIMIT_MEMLOCK);
    if (options->copy_kernel_stack)
        TRY(kernel_copier_new(options->vmlinux, &capture->modules.layout, &capture->copier));
    TRY(open_rings(capture));
    TRY(open_events(capture));
    if (capture->copier)
        TRY(copy_kernel_stacks(capture));
    if (target_is_command(options))
        TRY(hand_events_down(capture));
    describe(capture);
    capture->stack_reader = stack_reader_new(&capture->sampling, capture->source.recording);
    capture->source.stacks = stack_reader_source(capture->stack_reader);
    capture->snapshot.event_id = capture->sampling.descriptors.items[0].id;
    capture->checker = mapping_checker_new(&capture->snapshot);
    capture->source.oracle = mapping_checker_oracle(capture->checker);
    // This tells a reader that there will be a note for each gap.
    mapping_note_append(capture->snapshot.records, 0,
                        (struct mapping_note){.news = MAPPINGS_GAP_CLOSES});
    describe_kernel(capture);
    *result = g_steal_pointer(&capture);
    return NULL;
}

struct source *capture_source(struct capture *capture)
{
    return &capture->source;
}

char *capture_kernel_remedy(const struct capture *capture)
{
    return capture->access.sees_kernel ? NULL : access_kernel_remedy();
}

static void take_snapshot(struct capture *capture)
{
    struct snapshot *snapshot = &capture->snapshot;
    if (target_is_cpus(capture->options))
        snapshot_all_threads(snapshot);
    else
        snapshot_threads(snapshot, &capture->threads);
    if (snapshot->has_hidden_mappings)
        diag_warn("the mappings of other users' running processes cannot be read, so their stacks "
                  "will be incomplete; that takes root or CAP_SYS_PTRACE");
    capture->unread_snapshot = cursor_over(snapshot->records->data, snapshot->records->len);
}

struct error *capture_start(struct capture *capture)
{
    if (!target_is_command(capture->options)) {
        sampling_enable(&capture->sampling, true);
        counters_enable(&capture->counters, true);
    }
    TRY(mapping_watch_start(capture->binaries, &capture->watch));
    int errnum = pthread_create(&capture->drainer, NULL, drain_run, capture);
    if (errnum)
        return error_from_errno(errnum, "cannot start a thread");
    capture->is_draining = true;
    // Only now, so that nothing falls between the snapshot and the first records.
    take_snapshot(capture);
    if (capture->options->command)
        TRY(child_start(&capture->stop.child));
    if (capture->options->duration)
        stop_condition_limit(&capture->stop, capture->options->duration);
    return NULL;
}

bool capture_is_interrupted(struct capture *capture)
{
    return stop_condition_interruption(&capture->stop) != 0;
}

bool capture_stop(struct capture *capture)
{
    if (capture->is_draining) {
        stop_condition_limit(&capture->stop, 0);
        queue_abandon(capture->queue);
        pthread_join(capture->drainer, NULL);
        capture->is_draining = false;
    }
    if (capture->stack_reader)
        stack_reader_stop(capture->stack_reader);
    g_clear_pointer(&capture->watch, mapping_watch_free);
    doorbell_close(&capture->bell);
    counters_close(&capture->counters);
    sampling_close(&capture->sampling);
    g_clear_pointer(&capture->copier, kernel_copier_free);
    rings_close(&capture->rings);
    return capture->stop.child.is_started && !child_reap(&capture->stop.child);
}

int capture_await(struct capture *capture, bool has_failed)
{
    return stop_condition_await(&capture->stop, has_failed);
}

void capture_free(struct capture *capture)
{
    capture_stop(capture);
    stop_condition_clear(&capture->stop);
    queue_free(capture->queue);
    code_copier_free(capture->code);
    g_clear_pointer(&capture->stack_reader, stack_reader_free);
    g_clear_pointer(&capture->checker, mapping_checker_free);
    module_watch_clear(&capture->modules);
    binaries_free(capture->binaries);
    g_byte_array_unref(capture->snapshot.records);
    g_clear_pointer(&capture->source.recording, recording_free);
    event_list_clear(&capture->events);
    vec_free(&capture->threads);
    g_free(capture);
}
