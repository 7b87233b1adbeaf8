// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/vendor.h"

#include <glib.h>
#include <perfmon/pfmlib_perf_event.h>

bool vendor_encode(const char *name, struct vendor_event *event)
{
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t request = {.attr = &encoded, .size = sizeof request};
    if (pfm_initialize() != PFM_SUCCESS ||
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) !=
            PFM_SUCCESS)
        return false;
    *event = (struct vendor_event){encoded.type, encoded.config, encoded.config1, encoded.config2};
    return true;
}

// An event that has unit masks is listed once for each.
static void list_event(const pfm_event_info_t *event, vendor_visitor *visit, void *context)
{
    bool has_masks = false;
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(event->idx, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        g_autofree char *name = g_strdup_printf("%s.%s", event->name, mask.name);
        visit(context, name, mask.desc);
        has_masks = true;
    }
    if (!has_masks)
        visit(context, event->name, event->desc);
}

void vendor_list(vendor_visitor *visit, void *context)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
                list_event(&event, visit, context);
        }
    }
}
