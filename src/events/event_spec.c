// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/event_spec.h"

bool event_needs_kernel(const struct perf_event_attr *attr)
{
    if (attr->type != PERF_TYPE_SOFTWARE)
        return attr->type == PERF_TYPE_TRACEPOINT;
    return attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
           attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
           attr->config == PERF_COUNT_SW_CGROUP_SWITCHES;
}

bool event_needs_pmu(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
           attr->type != PERF_TYPE_BREAKPOINT;
}

bool event_is_ibs(const struct event_spec *spec)
{
    return spec->pmu && g_str_has_prefix(spec->pmu, "ibs_");
}

bool event_is_precise(const struct event_spec *spec)
{
    return event_is_ibs(spec) || (spec->attr.precise_ip && event_needs_pmu(&spec->attr));
}

bool event_has_data_address(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    if (attr->type != PERF_TYPE_SOFTWARE)
        return attr->type == PERF_TYPE_BREAKPOINT || event_is_precise(spec);
    return attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
           attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
           attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
}

bool event_can_share(const struct event_spec *spec)
{
    return event_needs_pmu(&spec->attr) && !spec->cpus.count;
}

void event_list_truncate(struct event_list *list, size_t count)
{
    for (; list->specs.count > count; list->specs.count--) {
        struct event_spec *spec = &vec_last(&list->specs);
        g_free(spec->name);
        g_free(spec->tracepoint);
        g_free(spec->pmu);
        vec_free(&spec->cpus);
    }
}

void event_list_clear(struct event_list *list)
{
    event_list_truncate(list, 0);
    vec_free(&list->specs);
}
