// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/pmu.h"

#include <errno.h>

#define DEVICES "%s/bus/event_source/devices"

static const char *sysfs_root(void)
{
    return g_getenv("SYSFS_PATH") ?: "/sys";
}

static char *read_file(const char *pmu, const char *folder, const char *name)
{
    return pmu ? sysfs_read(DEVICES "/%s/%s/%s", sysfs_root(), pmu, folder, name) : NULL;
}

static bool has_file(const char *pmu, const char *folder, const char *name)
{
    g_autofree char *text = read_file(pmu, folder, name);
    return text != NULL;
}

bool pmu_exists(const char *pmu)
{
    return has_file(pmu, ".", "type");
}

GStrv pmu_hybrid_cores(void)
{
    g_auto(GStrv) pmus = sysfs_list(DEVICES, sysfs_root());
    GPtrArray *cores = g_ptr_array_new_with_free_func(g_free);
    // cpu_core goes before cpu_atom, since views show the first event.
    for (char **pmu = pmus; *pmu; pmu++) {
        if (has_file(*pmu, ".", "cpus"))
            g_ptr_array_insert(cores, 0, g_strdup(*pmu));
    }
    if (cores->len == 1)
        g_ptr_array_set_size(cores, 0);
    g_ptr_array_add(cores, NULL);
    return (GStrv)g_ptr_array_free(cores, FALSE);
}

char *pmu_find_owner(const char *event)
{
    g_auto(GStrv) pmus = sysfs_list(DEVICES, sysfs_root());
    for (char **pmu = pmus; *pmu; pmu++) {
        if (has_file(*pmu, "events", event))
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
            g_autofree char *terms = read_file(*pmu, "events", *event);
            g_autofree char *description = g_strdup_printf("%s of the %s PMU", terms ?: "?", *pmu);
            visit(context, name, description);
        }
    }
}

void pmu_bind(const char *pmu, struct event_spec *spec)
{
    g_autofree char *type_text = read_file(pmu, ".", "type");
    uint64_t type = g_ascii_strtoull(type_text ?: "", NULL, 10);
    g_auto(GStrv) cores = pmu_hybrid_cores();
    bool is_hybrid_core = g_strv_contains((const char *const *)cores, pmu);
    char *name = g_strdup(pmu);
    g_free(spec->pmu);
    spec->pmu = name;
    if (spec->attr.type == PERF_TYPE_RAW)
        spec->attr.type = type;
    else if (is_hybrid_core && event_needs_pmu(&spec->attr))
        spec->attr.config |= type << PERF_PMU_TYPE_SHIFT;
    if (is_hybrid_core) {
        g_autofree char *cpus = read_file(pmu, ".", "cpus");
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
        g_autofree char *format = read_file(pmu, "format", term);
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

struct error *pmu_apply_terms(const char *pmu, const char *text, struct event_spec *spec)
{
    g_auto(GStrv) terms = g_strsplit(text, ",", -1);
    for (char **term = terms; *term; term++) {
        g_autofree char *alias = read_file(pmu, "events", g_strstrip(*term));
        if (!alias && pmu && generic_encode(*term, &spec->attr)) {
            pmu_bind(pmu, spec);
            continue;
        }
        g_auto(GStrv) expanded = g_strsplit(alias ?: *term, ",", -1);
        for (char **part = expanded; *part; part++)
            TRY(apply_term(pmu, *part, spec));
    }
    return NULL;
}
