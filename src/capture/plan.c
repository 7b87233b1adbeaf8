// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/plan.h"

#include "base/diag.h"
#include "capture/count/twins.h"
#include "capture/identity.h"
#include "capture/negotiate.h"
#include "capture/parts.h"
#include "capture/registers.h"
#include "events/processor.h"
#include "perfdata/recording.h"

#include <inttypes.h>

enum {
    DEFAULT_FREQUENCY = 999, // not 1000, to stay out of step with the program's timers
    STACK_COPY_SIZE = 65528, // the most that the kernel allows
    // The kernel's timer fires no sooner, whatever a sample claims to weigh.
    CLOCK_PERIOD_MIN = 10000,
    CLOCK_FREQUENCY_MAX = 1000000000 / CLOCK_PERIOD_MIN,
};

bool plan_keeps_data(const struct capture_options *options, const struct event_list *events)
{
    bool has_mem = false;
    VEC_FOREACH(spec, &events->specs)
        has_mem |= spec->stands_for != NULL;
    return options->wants_data || has_mem;
}

void plan_add_sideband(struct perf_event_attr *attr, const struct capture_options *options,
                       const struct event_list *events, const struct access *access)
{
    attr->mmap_data = options->wants_data_maps || plan_keeps_data(options, events);
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
    attr->build_id = access->has_build_ids;
    attr->ksymbol = access->has_build_ids && access->sees_kernel; // it is the older of the two
}

static struct error *choose_privilege(struct event_spec *spec, const struct access *access)
{
    struct perf_event_attr *attr = &spec->attr;
    bool needs_kernel = event_needs_kernel(attr);
    if (!access->sees_kernel &&
        (needs_kernel || (spec->names_privilege && !attr->exclude_kernel))) {
        g_autofree char *remedy = access_kernel_remedy();
        return error_new("it needs kernel access, which takes %s; run as root", remedy);
    }
    if (needs_kernel && attr->exclude_kernel && attr->type != PERF_TYPE_TRACEPOINT)
        return error_usage("it happens only in the kernel, so it would count 0; leave out ':u'");
    if (!access->sees_kernel)
        attr->exclude_kernel = attr->exclude_hv = true;
    return NULL;
}

static void choose_rate(struct perf_event_attr *attr, const struct capture_options *options)
{
    bool is_discrete = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
    if (attr->context_switch) {
        attr->freq = false;
        attr->sample_period = 1;
    } else if (!attr->sample_period) {
        attr->freq = options->frequency || (!options->period && !is_discrete);
        attr->sample_period =
            attr->freq ? options->frequency ?: DEFAULT_FREQUENCY : options->period ?: 1;
    }
}

static void limit_rate(struct event_spec *spec, bool warns)
{
    uint64_t limit = sysfs_kernel_setting("perf_event_max_sample_rate", INT64_MAX);
    if (spec->attr.freq && spec->attr.sample_freq > limit) {
        if (warns)
            diag_warn("sampling %s at %" PRIu64
                      " Hz, the limit of kernel.perf_event_max_sample_rate",
                      event_whole_name(spec), limit);
        spec->attr.sample_freq = limit;
    }
    struct perf_event_attr *attr = &spec->attr;
    bool is_too_fast = attr->freq ? attr->sample_freq > CLOCK_FREQUENCY_MAX
                                  : attr->sample_period && attr->sample_period < CLOCK_PERIOD_MIN;
    if (event_is_clock(attr) && is_too_fast) {
        diag_warn("sampling %s every %d ns, the kernel's shortest period for a clock", spec->name,
                  CLOCK_PERIOD_MIN);
        attr->sample_period = attr->freq ? CLOCK_FREQUENCY_MAX : CLOCK_PERIOD_MIN;
    }
}

static void choose_fields(struct perf_event_attr *attr)
{
    access_set_clock(attr);
    attr->sample_id_all = true;
    attr->sample_type = IDENTITY_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN |
                        PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    // Given this field and a fixed period, the kernel samples every software event.
    if (attr->freq || (attr->sample_period == 1 && !event_is_clock(attr)))
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    attr->sample_regs_user = USER_REGISTERS;
    attr->sample_stack_user = STACK_COPY_SIZE;
    attr->sample_max_stack = MIN(sysfs_kernel_setting("perf_event_max_stack", 0), UINT16_MAX);
    attr->exclude_callchain_user = true;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
}

static void add_data_fields(struct event_spec *spec, const struct access *access)
{
    if (event_has_data_address(spec))
        spec->attr.sample_type |= PERF_SAMPLE_ADDR;
    if (event_is_precise(spec))
        spec->attr.sample_type |=
            PERF_SAMPLE_DATA_SRC |
            (access->has_weight_struct ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT);
}

// It holds the caller of a kernel function without a frame. The kernel shortens the stack copy to
// fit the fields before it into a record, but leaves no room for this one.
static void add_link_register(struct perf_event_attr *attr)
{
    const unsigned most_frames = 256, other_fields = 640;
    if (!LINK_REGISTER || attr->exclude_kernel || attr->sample_type & PERF_SAMPLE_READ ||
        !attr->sample_max_stack || attr->sample_max_stack > most_frames)
        return;
    attr->sample_type |= PERF_SAMPLE_REGS_INTR;
    attr->sample_regs_intr = LINK_REGISTER;
    attr->sample_stack_user =
        STACK_COPY_SIZE - other_fields - sizeof(uint64_t) * attr->sample_max_stack;
}

static struct error *plan_sampling(struct event_spec *spec, const struct capture_options *options,
                                   const struct access *access)
{
    TRY(choose_privilege(spec, access));
    choose_rate(&spec->attr, options);
    choose_fields(&spec->attr);
    return NULL;
}

struct error *plan_check_event(const struct event_spec *spec, const struct access *access)
{
    if (spec->refusal)
        return error_new("%s", spec->refusal->message);
    const struct capture_options options = {.period = 1000000};
    struct event_spec trial = *spec;
    TRY(plan_sampling(&trial, &options, access));
    return negotiate_event(&trial, &options, access);
}

static struct error *add_default_event(const struct access *access, bool is_quiet,
                                       struct event_list *events)
{
    TRY(event_list_parse(events, "cycles"));
    VEC_FOREACH(part, &events->specs) {
        struct error *refusal = plan_check_event(part, access);
        if (!refusal)
            return NULL;
        error_free(refusal);
    }
    if (!is_quiet)
        diag_note("this machine cannot sample cycles (no PMU), so the event is cpu-clock");
    event_list_truncate(events, 0);
    return event_list_parse(events, "cpu-clock");
}

static struct error *collect_events(const struct capture_options *options,
                                    const struct access *access, struct event_list *events)
{
    events->leaves_generic_whole = !access->names_generic_pmu;
    VEC_FOREACH(text, &options->events)
        TRY(event_list_parse(events, *text));
    if (!events->specs.count)
        TRY(add_default_event(access, options->is_quiet, events));
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    VEC_FOREACH(spec, &events->specs) {
        const struct event_spec *namesake = g_hash_table_lookup(by_name, spec->name);
        if (namesake && namesake->whole != spec->whole)
            return error_usage("the event '%s' is named twice; /name=OTHER/ renames one",
                               spec->name);
        g_hash_table_insert(by_name, spec->name, spec);
        bool leads = spec != &vec_last(&events->specs) && spec[1].is_member;
        if (spec->attr.context_switch != g_str_equal(spec->name, OFF_CPU_EVENT_NAME) ||
            (spec->attr.context_switch && (leads || spec->is_member || spec->reads_group)))
            return error_usage(OFF_CPU_EVENT_NAME " takes no modifiers, terms or group");
    }
    if (options->off_cpu && !g_hash_table_contains(by_name, OFF_CPU_EVENT_NAME))
        return event_list_parse(events, OFF_CPU_EVENT_NAME);
    return NULL;
}

// What holds for one part of an event holds for all, so only the first `warns`.
static struct error *plan_part(struct event_spec *spec, bool is_only_read, bool warns,
                               const struct capture_options *options, const struct access *access)
{
    TRY(plan_sampling(spec, options, access));
    if (is_only_read && spec->stands_for)
        return error_usage("only the first event of a group with :S takes samples; put it first");
    if (is_only_read) {
        spec->attr.freq = spec->wants_most_precise = false;
        spec->attr.sample_period = 0;
        spec->attr.precise_ip = 0;
    }
    limit_rate(spec, warns);
    // Only a PMU has anything to negotiate, and trying a tracepoint takes a long while.
    if (!event_needs_pmu(&spec->attr) && !spec->wants_most_precise)
        return NULL;
    const struct perf_event_attr asked = spec->attr;
    TRY(negotiate_event(spec, options, access));
    if (warns)
        negotiate_warn(spec, &asked);
    return NULL;
}

static void choose_reads(struct event_spec *spec, const struct event_spec *leader,
                         const struct access *access)
{
    struct perf_event_attr *attr = &spec->attr;
    attr->read_format =
        PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (!leader->reads_group) {
        // Other tools misread samples that hold this field.
        attr->read_format |= access->counts_lost ? PERF_FORMAT_LOST : 0;
        return;
    }
    attr->read_format |= PERF_FORMAT_GROUP;
    attr->sample_type = (spec->is_member ? leader : spec)->attr.sample_type | PERF_SAMPLE_READ;
    if (attr->inherit && !access->inherits_group_read) {
        attr->inherit = false;
        if (spec == leader)
            diag_warn("before Linux 6.12, a group with :S cannot follow new threads and children; "
                      "-a covers them");
    }
}

// The user may have put it into the group already.
static void choose_helper(struct event_spec *spec, const struct event_spec *leader)
{
    if (spec->attr.sample_type & PERF_SAMPLE_DATA_SRC)
        spec->helper = processor_load_helper(spec);
    for (const struct event_spec *earlier = leader; earlier < spec; earlier++) {
        if (earlier->attr.type == spec->attr.type && earlier->attr.config == spec->helper)
            spec->helper = 0;
    }
}

static void complete(struct event_spec *spec, const struct event_spec *leader, bool keeps_data,
                     const struct capture_options *options, const struct access *access)
{
    struct perf_event_attr *attr = &spec->attr;
    attr->disabled = !spec->is_member;
    attr->inherit = target_is_command(options) || options->pids.count;
    attr->enable_on_exec = target_is_command(options) && !spec->is_member;
    // The chain starts at the interrupt's address, to which the stack copy belongs.
    attr->exclude_callchain_user = !event_is_precise(spec);
    if (keeps_data)
        add_data_fields(spec, access);
    choose_reads(spec, leader, access);
    choose_helper(spec, leader);
    add_link_register(attr);
}

static void tell_of_mem(const struct event_spec *parts, size_t count)
{
    g_autoptr(GString) meaning = g_string_new(NULL);
    for (const struct event_spec *part = parts; part < parts + count; part++)
        g_string_append_printf(meaning, "%s%s%.*s%s", meaning->len ? " and " : "", part->stands_for,
                               event_is_ibs(part) ? 0 : (int)part->attr.precise_ip, "ppp",
                               part->helper ? " with mem-loads-aux" : "");
    diag_note("%s is %s: %s", parts->written, meaning->str, processor_describe(MEM_EVENT_NAME));
}

static void tell_of_data(const struct capture_options *options, const struct event_list *events)
{
    for (size_t start = 0, end; start < events->specs.count; start = end) {
        end = event_list_next_whole(events, start);
        if (events->specs.items[start].stands_for && !options->is_quiet)
            tell_of_mem(&events->specs.items[start], end - start);
    }
    bool has_addresses = false;
    VEC_FOREACH(spec, &events->specs)
        has_addresses |= spec->attr.sample_type & PERF_SAMPLE_ADDR;
    if (options->wants_data && !has_addresses)
        diag_warn("-d finds no data addresses in these events; -e mem, -e page-faults and "
                  "breakpoints have them");
}

// The first spec of the group, which for a hybrid CPU is a part of its leader.
static const struct event_spec *find_leader(const struct event_list *events,
                                            const struct event_spec *spec)
{
    while (spec > events->specs.items && spec[-1].group == spec->group)
        spec--;
    return spec;
}

struct error *plan_events(const struct capture_options *options, const struct access *access,
                          struct event_list *events)
{
    TRY(collect_events(options, access, events));
    VEC_FOREACH(spec, &events->specs) {
        bool is_only_read = spec->is_member && find_leader(events, spec)->reads_group;
        bool is_repeat =
            spec > events->specs.items && spec[-1].whole == spec->whole && !spec[-1].refusal;
        spec->refusal = spec->refusal ?: plan_part(spec, is_only_read, !is_repeat, options, access);
    }
    TRY(parts_settle(events, &options->cpus));
    bool keeps_data = plan_keeps_data(options, events);
    VEC_FOREACH(spec, &events->specs)
        complete(spec, find_leader(events, spec), keeps_data, options, access);
    tell_of_data(options, events);
    if (target_has_thread_counts(options))
        twins_choose(events, options->is_quiet);
    return NULL;
}
