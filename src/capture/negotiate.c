// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/negotiate.h"

#include "base/diag.h"
#include "events/pmu.h"
#include "events/processor.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

enum {
    PRECISE_MAX = 3,
    IBS_PERIOD_STEP = 16,
    IBS_PERIOD_MIN = 144,
    IBS_PRECISION = 2,
    IBS_SOFTWARE_FILTER = 1, // "swfilt", in config2
};

// In the order in which they are tried.
enum concession {
    FILTER_IN_SOFTWARE = 1 << 0, // IBS cannot tell user space from the kernel by itself
    EXCLUDE_GUEST = 1 << 1,      // Apple's PMU cannot count in guests, and wants to be told so
    INCLUDE_HYPERVISOR = 1 << 2,
    INCLUDE_IDLE = 1 << 3,
    INCLUDE_GUEST = 1 << 4,
    CONCESSIONS_END = 1 << 5,
};

static bool ibs_can_filter(const struct event_spec *spec)
{
    bool is_named = spec->pmu && !pmu_is_core(spec->pmu);
    return pmu_has(is_named ? spec->pmu : "ibs_op", "format", "swfilt");
}

static unsigned find_concessions(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    bool excludes_mode = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    return (excludes_mode && event_is_ibs(spec) && ibs_can_filter(spec) ? FILTER_IN_SOFTWARE : 0) |
           (!attr->exclude_guest && !attr->exclude_host ? EXCLUDE_GUEST : 0) |
           (attr->exclude_hv ? INCLUDE_HYPERVISOR : 0) | (attr->exclude_idle ? INCLUDE_IDLE : 0) |
           (attr->exclude_guest ? INCLUDE_GUEST : 0);
}

static struct perf_event_attr concede(struct perf_event_attr attr, unsigned concessions)
{
    attr.config2 |= concessions & FILTER_IN_SOFTWARE ? IBS_SOFTWARE_FILTER : 0;
    attr.exclude_guest ^= (concessions & (EXCLUDE_GUEST | INCLUDE_GUEST)) != 0;
    attr.exclude_hv &= !(concessions & INCLUDE_HYPERVISOR);
    attr.exclude_idle &= !(concessions & INCLUDE_IDLE);
    return attr;
}

static void fit_to_ibs(struct perf_event_attr *attr)
{
    // IBS is precise whatever it is asked, and readers learn of that by this field.
    attr->precise_ip = attr->precise_ip ?: IBS_PRECISION;
    if (attr->freq || !attr->sample_period)
        return;
    attr->sample_period = MAX(attr->sample_period, IBS_PERIOD_MIN);
    attr->sample_period -= attr->sample_period % IBS_PERIOD_STEP;
}

// `pid` is 0 for this process, or -1 for a whole CPU. Returns 0 or an errno.
static int try_attr(const struct event_spec *spec, struct perf_event_attr attr, int pid)
{
    int cpu = pid == 0 ? -1 : spec->cpus.count ? spec->cpus.items[0] : sched_getcpu();
    attr.disabled = true;
    OWNED_FD fd = access_open(&attr, pid, cpu, -1);
    return fd < 0 ? errno : 0;
}

static bool is_unsupported(int errnum)
{
    return errnum == EINVAL || errnum == EOPNOTSUPP || errnum == ENOENT;
}

// Changes the spec only if it opens.
static int try_level(struct event_spec *spec, unsigned precise, int pid)
{
    struct event_spec trial = *spec;
    trial.attr.precise_ip = precise;
    if (event_is_ibs(&trial))
        fit_to_ibs(&trial.attr);
    unsigned possible = find_concessions(&trial);
    int errnum = EINVAL;
    for (unsigned made = 0; made < CONCESSIONS_END && is_unsupported(errnum); made++) {
        if (made & ~possible)
            continue;
        struct perf_event_attr attr = concede(trial.attr, made);
        if (!(errnum = try_attr(spec, attr, pid)))
            spec->attr = attr;
    }
    return errnum;
}

static bool would_open(struct event_spec spec, unsigned precise, int pid)
{
    return try_level(&spec, precise, pid) == 0;
}

// NULL if the cause is none of those that are peculiar to IBS.
static struct error *explain_ibs(const struct event_spec *spec, const struct access *access,
                                 int pid)
{
    const struct perf_event_attr *attr = &spec->attr;
    if (!attr->sample_period)
        return error_usage(
            "IBS only samples, and cannot be read at another event's samples; record "
            "it outside the group");
    if ((attr->exclude_kernel || attr->exclude_user) && !ibs_can_filter(spec)) {
        g_autofree char *remedy = access_kernel_remedy();
        const char *cause = "before Linux 6.14, AMD's IBS cannot tell user space from the kernel";
        return access->sees_kernel ? error_new("%s; leave out ':u' and ':k'", cause)
                                   : error_new("%s, so it takes %s; run as root", cause, remedy);
    }
    if (pid == 0 && would_open(*spec, attr->precise_ip, -1))
        return error_new("before Linux 6.2, AMD's IBS samples only whole CPUs; use -a or -C");
    return NULL;
}

// Of AMD's own events, the kernel hands only cycles and micro-operations to IBS.
static bool reaches_ibs(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    if (spec->pmu && !pmu_is_core(spec->pmu))
        return true;
    return attr->type == PERF_TYPE_RAW
               ? attr->config == 0x76 || attr->config == 0xc1
               : attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

// NULL if a lower precise level would not help.
static struct error *explain_precision(const struct event_spec *spec, int pid)
{
    for (unsigned level = spec->attr.precise_ip; level-- > 0;) {
        if (!would_open(*spec, level, pid))
            continue;
        if (level)
            return error_new("this CPU's highest precise level for it is '%.*s'; 'P' picks that",
                             (int)level, "ppp");
        if (event_is_ibs(spec))
            return error_new("on AMD only cycles can be precise; leave out the 'p' modifiers, or "
                             "use -e " MEM_EVENT_NAME ", which finds misses precisely with IBS");
        return error_new("this CPU cannot sample it precisely, or its virtual machine does not "
                         "allow that; leave out the 'p' modifiers");
    }
    return NULL;
}

static struct error *explain(const struct event_spec *spec, const struct access *access, int pid,
                             int errnum)
{
    if (!is_unsupported(errnum))
        return access_explain(&spec->attr, pid, errnum);
    if (event_is_ibs(spec) && reaches_ibs(spec))
        TRY(explain_ibs(spec, access, pid));
    TRY(explain_precision(spec, pid));
    return access_explain(&spec->attr, pid, errnum);
}

struct error *negotiate_event(struct event_spec *spec, const struct capture_options *options,
                              const struct access *access)
{
    int pid = target_is_cpus(options) ? -1 : 0;
    unsigned lowest = spec->attr.precise_ip;
    unsigned level = spec->wants_most_precise ? PRECISE_MAX : lowest;
    if (level && event_needs_pmu(&spec->attr) && processor_ignores_precision())
        level = lowest = 0;
    int errnum = try_level(spec, level, pid);
    while (errnum && level > lowest)
        errnum = try_level(spec, --level, pid);
    return errnum ? explain(spec, access, pid, errnum) : NULL;
}

void negotiate_warn(const struct event_spec *spec, const struct perf_event_attr *asked)
{
    const struct perf_event_attr *attr = &spec->attr;
    const char *name = event_whole_name(spec);
    if (asked->precise_ip && !attr->precise_ip)
        diag_warn("%s is sampled with the usual skid, since Arm's counters have no precise mode",
                  name);
    if (asked->exclude_idle && !attr->exclude_idle)
        diag_warn("%s also counts while the CPU is idle, since its PMU refuses 'I'", name);
    if (asked->exclude_guest && !attr->exclude_guest)
        diag_warn("%s also counts in guests, since its PMU refuses 'H'", name);
    if (asked->sample_period != attr->sample_period)
        diag_warn("sampling %s with a period of %" PRIu64
                  ", since IBS takes multiples of %d from %d",
                  name, (uint64_t)attr->sample_period, IBS_PERIOD_STEP, IBS_PERIOD_MIN);
}
