// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/vendor.h"

#include <glib.h>
#include <perfmon/pfmlib_perf_event.h>

enum {
    TABLES_MAX = 4096 // a newer library has more than our header's PFM_PMU_MAX
};

static bool encode(const char *name, struct vendor_event *event)
{
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t request = {.attr = &encoded, .size = sizeof request};
    if (pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) !=
        PFM_SUCCESS)
        return false;
    *event = (struct vendor_event){encoded.type, encoded.config, encoded.config1, encoded.config2};
    return true;
}

static bool find_core_table(pfm_pmu_t id, pfm_pmu_info_t *table)
{
    *table = (pfm_pmu_info_t){.size = sizeof *table};
    return pfm_get_pmu_info(id, table) == PFM_SUCCESS && table->is_present &&
           table->type == PFM_PMU_TYPE_CORE;
}

// The same name has other codes on Intel's E-cores. libpfm tells which table is theirs only in its
// description.
static bool table_suits(const pfm_pmu_info_t *table, const char *core)
{
    bool is_for_e_cores = strcasestr(table->desc, "E-core") != NULL;
    bool is_e_core = g_str_equal(core, "cpu_atom") || g_str_equal(core, "cpu_lowpower");
    return table->pmu == PFM_PMU_INTEL_X86_ARCH || !g_str_has_prefix(core, "cpu_") ||
           is_for_e_cores == is_e_core;
}

bool vendor_encode(const char *name, const char *core, struct vendor_event *event)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return false;
    if (!core)
        return encode(name, event);
    for (unsigned id = PFM_PMU_NONE; id < TABLES_MAX; id++) {
        pfm_pmu_info_t table;
        if (!find_core_table(id, &table) || !table_suits(&table, core))
            continue;
        g_autofree char *prefix = g_strconcat(table.name, "::", NULL);
        g_autofree char *full =
            g_strconcat(g_str_has_prefix(name, prefix) ? "" : prefix, name, NULL);
        if (encode(full, event))
            return true;
    }
    return false;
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
    for (unsigned id = PFM_PMU_NONE; id < TABLES_MAX; id++) {
        pfm_pmu_info_t pmu;
        if (!find_core_table(id, &pmu))
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
                list_event(&event, visit, context);
        }
    }
}
