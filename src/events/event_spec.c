// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/event_spec.h"

#include "events/pmu.h"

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
    if (spec->pmu && g_str_has_prefix(spec->pmu, "ibs_"))
        return true;
    // The kernel hands AMD's precise events over.
    return spec->attr.precise_ip && event_needs_pmu(&spec->attr) && pmu_exists("ibs_op");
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

size_t event_list_next_whole(const struct event_list *list, size_t start)
{
    size_t end = start + 1;
    while (end < list->specs.count &&
           list->specs.items[end].whole == list->specs.items[start].whole)
        end++;
    return end;
}

void event_list_remove(struct event_list *list, size_t index)
{
    struct event_spec *spec = &list->specs.items[index];
    g_free(spec->name);
    g_free(spec->written);
    g_free(spec->stands_for);
    g_free(spec->tracepoint);
    g_free(spec->pmu);
    error_free(spec->refusal);
    vec_free(&spec->cpus);
    list->specs.count--;
    memmove(spec, spec + 1, (list->specs.count - index) * sizeof *spec);
}

void event_list_truncate(struct event_list *list, size_t count)
{
    while (list->specs.count > count)
        event_list_remove(list, list->specs.count - 1);
}

void event_list_clear(struct event_list *list)
{
    event_list_truncate(list, 0);
    vec_free(&list->specs);
}
