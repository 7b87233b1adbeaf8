// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/parts.h"

#include "base/diag.h"
#include "events/pmu.h"

static bool runs_on_any(const struct event_spec *spec, const number_list *cpus)
{
    VEC_FOREACH(cpu, cpus) {
        if (event_runs_on(spec, *cpu))
            return true;
    }
    return !cpus->count;
}

static struct error *check_whole(struct event_spec *parts, size_t count, const number_list *cpus)
{
    struct error **refusal = NULL;
    for (struct event_spec *part = parts; part < parts + count; part++) {
        if (!runs_on_any(part, cpus))
            continue;
        if (!part->refusal)
            return NULL;
        refusal = refusal ?: &part->refusal;
    }
    struct error *error = refusal ? g_steal_pointer(refusal)
                                  : error_usage("none of the CPUs of -C has %s", parts->pmu);
    return error_wrap(error, "cannot record %s", event_whole_name(parts));
}

static void warn_of_gap(const struct event_spec *part)
{
    g_autofree char *cpus = pmu_read(part->pmu, ".", "cpus");
    diag_warn("%s is not recorded on %s (CPU%s %s): %s", part->written, part->pmu,
              part->cpus.count > 1 ? "s" : "", cpus ?: "?", part->refusal->message);
}

// Returns false if the part would have nothing to do, since it is read at its leader's samples.
static bool find_leader(const struct event_list *events, struct event_spec *part)
{
    VEC_FOREACH(other, &events->specs) {
        if (other->group == part->group && !other->is_member && runs_on_any(other, &part->cpus))
            return true;
    }
    part->is_member = false;
    return part->attr.sample_period != 0;
}

struct error *parts_settle(struct event_list *events, const number_list *cpus)
{
    for (size_t start = 0, end; start < events->specs.count; start = end) {
        end = event_list_next_whole(events, start);
        TRY(check_whole(&events->specs.items[start], end - start, cpus));
    }
    for (size_t i = 0; i < events->specs.count;) {
        struct event_spec *part = &events->specs.items[i];
        bool is_wanted = runs_on_any(part, cpus);
        if (is_wanted && part->refusal)
            warn_of_gap(part);
        if (is_wanted && !part->refusal && (!part->is_member || find_leader(events, part)))
            i++;
        else
            event_list_remove(events, i);
    }
    return NULL;
}
