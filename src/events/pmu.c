// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/pmu.h"

#include "events/vendor.h"

#include <errno.h>

#define DEVICES "%s/bus/event_source/devices"

static const char *sysfs_root(void)
{
    return g_getenv("SYSFS_PATH") ?: "/sys";
}

char *pmu_read(const char *pmu, const char *folder, const char *name)
{
    return pmu ? sysfs_read(DEVICES "/%s/%s/%s", sysfs_root(), pmu, folder, name) : NULL;
}

bool pmu_has(const char *pmu, const char *folder, const char *name)
{
    g_autofree char *text = pmu_read(pmu, folder, name);
    return text != NULL;
}

bool pmu_exists(const char *pmu)
{
    return pmu_has(pmu, ".", "type");
}

uint32_t pmu_type(const char *pmu)
{
    g_autofree char *text = pmu_read(pmu, ".", "type");
    return g_ascii_strtoull(text ?: "", NULL, 10);
}

bool pmu_is_core(const char *pmu)
{
    return g_str_equal(pmu, "cpu") || pmu_has(pmu, ".", "cpus");
}

bool pmu_is_offline(const char *pmu)
{
    g_autofree char *cpus = pmu_read(pmu, ".", "cpus");
    return cpus && !*cpus;
}

GStrv pmu_cores(void)
{
    g_auto(GStrv) pmus = sysfs_list(DEVICES, sysfs_root());
    GPtrArray *cores = g_ptr_array_new();
    // Backwards, so that cpu_core goes before cpu_atom.
    for (char **pmu = pmus; *pmu; pmu++) {
        if (pmu_is_core(*pmu) && !pmu_is_offline(*pmu))
            g_ptr_array_insert(cores, 0, g_strdup(*pmu));
    }
    g_ptr_array_add(cores, NULL);
    return (GStrv)g_ptr_array_free(cores, FALSE);
}

static bool is_one_of_several_cores(const char *pmu)
{
    g_auto(GStrv) cores = pmu_cores();
    return g_strv_length(cores) > 1 && g_strv_contains((const char *const *)cores, pmu);
}

char *pmu_find_owner(const char *event)
{
    g_auto(GStrv) pmus = sysfs_list(DEVICES, sysfs_root());
    for (char **pmu = pmus; *pmu; pmu++) {
        if (pmu_has(*pmu, "events", event))
            return g_strdup(*pmu);
    }
    return NULL;
}

void pmu_list(event_visitor *visit, void *context)
{
    g_auto(GStrv) pmus = sysfs_list(DEVICES, sysfs_root());
    for (char **pmu = pmus; *pmu; pmu++) {
        g_auto(GStrv) events = sysfs_list(DEVICES "/%s/events", sysfs_root(), *pmu);
        for (char **event = events; *event; event++) {
            if (strchr(*event, '.'))
                continue; // the unit or scale of another
            g_autofree char *name = g_strdup_printf("%s/%s/", *pmu, *event);
            g_autofree char *terms = pmu_read(*pmu, "events", *event);
            g_autofree char *description = g_strdup_printf("%s of the %s PMU", terms ?: "?", *pmu);
            visit(context, name, description);
        }
    }
}

void pmu_bind(const char *pmu, struct event_spec *spec)
{
    uint64_t type = pmu_type(pmu);
    bool is_hybrid_core = is_one_of_several_cores(pmu);
    char *name = g_strdup(pmu);
    g_free(spec->pmu);
    spec->pmu = name;
    if (spec->attr.type == PERF_TYPE_RAW)
        spec->attr.type = type;
    else if (is_hybrid_core &&
             (spec->attr.type == PERF_TYPE_HARDWARE || spec->attr.type == PERF_TYPE_HW_CACHE))
        spec->attr.config |= type << PERF_PMU_TYPE_SHIFT;
    if (is_hybrid_core) {
        g_autofree char *cpus = pmu_read(pmu, ".", "cpus");
        spec->cpus.count = 0;
        numbers_parse(cpus ?: "", &spec->cpus);
    }
}

bool pmu_parse_raw(const char *text, struct perf_event_attr *attr)
{
    guint64 config;
    if (text[0] != 'r' ||
        !g_ascii_string_to_unsigned(text + (g_str_has_prefix(text, "r0x") ? 3 : 1), 16, 0,
                                    UINT64_MAX, &config, NULL))
        return false;
    attr->config = config;
    return true;
}

static __u64 *find_field(const char *name, struct perf_event_attr *attr)
{
    if (g_str_equal(name, "config"))
        return &attr->config;
    if (g_str_equal(name, "config1"))
        return &attr->config1;
    return g_str_equal(name, "config2") ? &attr->config2 : NULL;
}

// A format such as "config:0-7,32-35" says which bits take the value, lowest first.
static struct error *deposit(const char *term, const char *format, uint64_t value,
                             struct perf_event_attr *attr)
{
    g_auto(GStrv) parts = g_strsplit(format, ":", 2);
    OWNED_NUMBERS bits = {0};
    __u64 *field = g_strv_length(parts) == 2 ? find_field(parts[0], attr) : NULL;
    if (!field || !numbers_parse(parts[1], &bits))
        return error_usage("the term '%s' has the format '%s', which is not supported", term,
                           format);
    VEC_FOREACH(bit, &bits) {
        *field = (*field & ~(1ULL << *bit % 64)) | (value & 1) << *bit % 64;
        value >>= 1;
    }
    return value ? error_usage("the value of '%s' must fit in %zu bits", term, bits.count) : NULL;
}

static struct error *refuse_term(const char *pmu, const char *term)
{
    g_auto(GStrv) formats = pmu ? sysfs_list(DEVICES "/%s/format", sysfs_root(), pmu) : NULL;
    g_autofree char *own = formats ? g_strjoinv(", ", formats) : g_strdup("");
    return error_usage("there is no term '%s'; the terms are %s%sconfig, config1, config2, period, "
                       "freq and name",
                       term, own, *own ? ", " : "");
}

static struct error *apply_number(const char *pmu, const char *term, const char *text,
                                  struct perf_event_attr *attr)
{
    char *end;
    uint64_t value = g_ascii_strtoull(text, &end, g_str_has_prefix(text, "0x") ? 16 : 10);
    if (!g_ascii_isdigit(*text) || *end || errno == ERANGE)
        return error_usage("the term '%s' needs a number, not '%s'", term, text);
    __u64 *field = find_field(term, attr);
    if (field) {
        *field = value;
    } else if (g_str_equal(term, "period") || g_str_equal(term, "freq")) {
        attr->freq = g_str_equal(term, "freq");
        attr->sample_period = value;
    } else {
        g_autofree char *format = pmu_read(pmu, "format", term);
        return format ? deposit(term, format, value, attr) : refuse_term(pmu, term);
    }
    return NULL;
}

static struct error *apply_term(const char *pmu, const char *term, struct event_spec *spec)
{
    g_auto(GStrv) parts = g_strsplit(term, "=", 2);
    if (!parts[0] || g_strcmp0(parts[1], "?") == 0)
        return NULL; // an alias leaves this one to the user
    if (g_str_equal(parts[0], "name") && parts[1]) {
        g_free(spec->name);
        spec->name = g_shell_unquote(parts[1], NULL) ?: g_strdup(parts[1]);
        return NULL;
    }
    if (pmu && pmu_parse_raw(term, &spec->attr))
        return NULL;
    return apply_number(pmu, parts[0], parts[1] ?: "1", &spec->attr);
}

bool pmu_encode_vendor(const char *core, const char *name, struct perf_event_attr *attr)
{
    struct vendor_event event;
    if (!vendor_encode(name, core, &event) ||
        (core && event.type != PERF_TYPE_RAW && event.type != pmu_type(core)))
        return false;
    attr->type = event.type;
    attr->config = event.config;
    attr->config1 = event.config1;
    attr->config2 = event.config2;
    return true;
}

// A term that is not in sysfs may still name an event.
static bool encode_term(const char *pmu, const char *term, struct perf_event_attr *attr)
{
    if (strchr(term, '=') || pmu_has(pmu, "format", term))
        return false;
    return generic_encode(term, attr) || (pmu_is_core(pmu) && pmu_encode_vendor(pmu, term, attr));
}

struct error *pmu_apply_terms(const char *pmu, const char *text, struct event_spec *spec)
{
    g_auto(GStrv) terms = g_strsplit(text, ",", -1);
    for (char **term = terms; *term; term++) {
        g_autofree char *alias = pmu_read(pmu, "events", g_strstrip(*term));
        if (!alias && pmu && encode_term(pmu, *term, &spec->attr)) {
            pmu_bind(pmu, spec);
            continue;
        }
        g_auto(GStrv) expanded = g_strsplit(alias ?: *term, ",", -1);
        for (char **part = expanded; *part; part++)
            TRY(apply_term(pmu, *part, spec));
    }
    return NULL;
}
