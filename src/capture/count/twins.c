// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/count/twins.h"

#include "base/diag.h"
#include "capture/access.h"
#include "events/pmu.h"

enum {
    // On each core. No trial shows the counters that other programs use, so most stay free.
    HARDWARE_TWINS_MAX = 2
};

static bool takes_core_counter(const struct event_spec *spec)
{
    return event_needs_pmu(&spec->attr) && !event_is_ibs(spec) &&
           (!spec->pmu || pmu_is_core(spec->pmu));
}

// The samples of off-cpu tell all there is. IBS cannot count, and some of Intel's precise events
// count only while they are sampled.
static bool can_have_twin(const struct event_spec *spec)
{
    bool may_count_samples_only = event_is_precise(spec) && spec->attr.type != PERF_TYPE_HARDWARE;
    return !spec->attr.context_switch && !event_is_ibs(spec) && !may_count_samples_only;
}

// The kernel refuses a member that its group has no counter for, by the CPU's own constraints.
struct trial {
    number_list fds; // the leader's is first
    bool fits;
};

static void trial_add(struct trial *trial, struct perf_event_attr attr)
{
    attr.disabled = !trial->fds.count;
    int fd = access_open(&attr, 0, -1, trial->fds.count ? trial->fds.items[0] : -1);
    if (fd >= 0)
        vec_push(&trial->fds, fd);
    trial->fits &= fd >= 0;
}

static void trial_clear(struct trial *trial)
{
    VEC_FOREACH(fd, &trial->fds)
        close(*fd);
    vec_free(&trial->fds);
}

static void trial_add_spec(struct trial *trial, const struct event_spec *spec)
{
    struct perf_event_attr counting = access_counting(&spec->attr), sampling = counting;
    sampling.freq = spec->attr.freq;
    sampling.sample_period = spec->attr.sample_period;
    sampling.precise_ip = spec->attr.precise_ip;
    trial_add(trial, sampling);
    if (spec->has_twin)
        trial_add(trial, counting);
    counting.config = spec->helper;
    counting.config1 = counting.config2 = 0;
    if (spec->helper)
        trial_add(trial, counting);
    trial->fits &= !spec->attr.exclusive;
}

// It counts cycles on every CPU of most machines.
static struct perf_event_attr nmi_watchdog(const struct event_spec *neighbour)
{
    struct perf_event_attr attr = access_counting(&neighbour->attr);
    uint64_t pmu = neighbour->cpus.count ? pmu_type(neighbour->pmu) : 0;
    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES | pmu << PERF_PMU_TYPE_SHIFT;
    attr.config1 = attr.config2 = 0;
    return attr;
}

// On the kind of core that has `one`.
static bool twins_fit(const struct event_list *events, const struct event_spec *one)
{
    CLEANUP(trial_clear) struct trial trial = {.fits = true};
    trial_add(&trial, access_dummy());
    unsigned twins = 0;
    VEC_FOREACH(spec, &events->specs) {
        if (takes_core_counter(spec) &&
            (!one->cpus.count || event_runs_on(spec, one->cpus.items[0]))) {
            trial_add_spec(&trial, spec);
            twins += spec->has_twin;
        }
    }
    trial_add(&trial, nmi_watchdog(one));
    return trial.fits && twins <= HARDWARE_TWINS_MAX;
}

void twins_choose(struct event_list *events, bool is_quiet)
{
    VEC_FOREACH(spec, &events->specs)
        spec->has_twin = can_have_twin(spec);
    bool all_fit = true;
    VEC_FOREACH(spec, &events->specs)
        all_fit =
            all_fit && (!spec->has_twin || !takes_core_counter(spec) || twins_fit(events, spec));
    if (all_fit)
        return;
    VEC_FOREACH(spec, &events->specs)
        spec->has_twin &= !takes_core_counter(spec);
    if (!is_quiet)
        diag_note("to leave the counters to sampling, hardware events are counted in total, and "
                  "not for each thread");
}
