// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/parse.h"

#include "events/pmu.h"
#include "events/tracepoint.h"
#include "events/vendor.h"

#include <linux/hw_breakpoint.h>

#define MODIFIERS "ukhIGHpPSDe"
#define BREAKPOINT "mem:"

// Splits at the commas that are neither in a group nor among terms.
static GPtrArray *split_events(const char *text)
{
    GPtrArray *events = g_ptr_array_new_with_free_func(g_free);
    bool in_group = false, in_terms = false;
    for (const char *start = text, *at = text;; at++) {
        if (!*at || (*at == ',' && !in_group && !in_terms)) {
            g_ptr_array_add(events, g_strstrip(g_strndup(start, at - start)));
            start = at + 1;
        } else if (*at == '{' || *at == '}') {
            in_group = *at == '{';
        } else if (*at == '/' && !in_group && !g_str_has_prefix(start, BREAKPOINT)) {
            in_terms = !in_terms;
        }
        if (!*at)
            return events;
    }
}

static bool are_modifiers(const char *text)
{
    return text[strspn(text, MODIFIERS)] == '\0';
}

static struct error *apply_modifiers(const char *letters, struct event_spec *spec)
{
    if (!are_modifiers(letters))
        return error_usage("'%s' are not modifiers; the letters are " MODIFIERS, letters);
    struct perf_event_attr *attr = &spec->attr;
    unsigned precise = 0;
    for (const char *letter = letters; *letter; letter++)
        precise += *letter == 'p';
    if (precise > 3)
        return error_usage("the highest precise level is ppp");
    attr->precise_ip = precise;
    if (strpbrk(letters, "ukh")) {
        spec->names_privilege = true;
        attr->exclude_user = !strchr(letters, 'u');
        attr->exclude_kernel = !strchr(letters, 'k');
        attr->exclude_hv = !strchr(letters, 'h');
    }
    if (strpbrk(letters, "GH")) {
        attr->exclude_guest = !strchr(letters, 'G');
        attr->exclude_host = !strchr(letters, 'H');
    }
    attr->exclude_idle = strchr(letters, 'I') != NULL;
    attr->pinned = !spec->is_member && strchr(letters, 'D');
    attr->exclusive = !spec->is_member && strchr(letters, 'e');
    spec->reads_group = strchr(letters, 'S') != NULL;
    spec->wants_most_precise = strchr(letters, 'P') != NULL;
    return NULL;
}

// ADDRESS[/LENGTH][:rwx]
static struct error *encode_breakpoint(const char *text, struct perf_event_attr *attr)
{
    char *rest;
    attr->type = PERF_TYPE_BREAKPOINT;
    attr->bp_addr = g_ascii_strtoull(text, &rest, 0);
    if (*rest == '/')
        attr->bp_len = g_ascii_strtoull(rest + 1, &rest, 0);
    const char *access = *rest == ':' ? rest + 1 : "rw";
    if (rest == text || (*rest && *rest != ':') || access[strspn(access, "rwx")])
        return error_usage("a breakpoint is written mem:ADDRESS[/LENGTH][:rwx]");
    attr->bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                    (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
                    (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
    if (!attr->bp_len)
        attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    return NULL;
}

static struct error *encode_name(const char *name, struct event_spec *spec)
{
    spec->attr.type = PERF_TYPE_RAW;
    if (generic_encode(name, &spec->attr) || pmu_parse_raw(name, &spec->attr)) {
        spec->fits_any_core = event_needs_pmu(&spec->attr);
        return NULL;
    }
    if (g_str_has_prefix(name, BREAKPOINT))
        return encode_breakpoint(name + strlen(BREAKPOINT), &spec->attr);
    g_autofree char *owner = pmu_find_owner(name);
    if (owner) {
        pmu_bind(owner, spec);
        return pmu_apply_terms(owner, name, spec);
    }
    g_auto(GStrv) parts = g_strsplit(name, ":", 2);
    if (parts[0] && parts[1] && generic_encode(parts[0], &spec->attr))
        return apply_modifiers(parts[1], spec) ?: error_usage("it has two sets of modifiers");
    struct vendor_event vendor;
    if (vendor_encode(name, &vendor)) {
        spec->attr.type = vendor.type;
        spec->attr.config = vendor.config;
        spec->attr.config1 = vendor.config1;
        spec->attr.config2 = vendor.config2;
        return NULL;
    }
    if (parts[0] && parts[1])
        TRY(tracepoint_check_access());
    return error_usage("this machine has no such event or PMU; 'unspool events' lists what it has");
}

// NAME[:MODIFIERS] or NAME/TERMS/[MODIFIERS], cut up in place.
struct event_text {
    const char *name, *terms, *modifiers;
};

static struct error *cut_event(char *text, struct event_text *parts)
{
    *parts = (struct event_text){.name = text, .modifiers = ""};
    char *slash = g_str_has_prefix(text, BREAKPOINT) ? NULL : strchr(text, '/');
    char *end = strrchr(text, slash ? '/' : ':');
    if (slash && end == slash)
        return error_usage("its terms lack the closing '/'");
    if (slash) {
        *slash = *end = '\0';
        parts->terms = slash + 1;
        parts->modifiers = end + 1 + (end[1] == ':');
    } else if (end && are_modifiers(end + 1)) {
        *end = '\0';
        parts->modifiers = end + 1;
    }
    return NULL;
}

struct group {
    struct event_list *list;
    size_t start;          // in the list
    bool has_braces;       // without, each event stands alone
    const char *modifiers; // for every member
    const char *core;      // the PMU of one kind of core, or NULL
};

static struct error *finish_event(const struct group *group, const struct event_text *parts,
                                  const char *pmu, struct event_spec *spec)
{
    spec->is_member = group->has_braces && spec != &group->list->specs.items[group->start];
    if (group->core && !spec->cpus.count) {
        pmu_bind(group->core, spec);
        g_autofree char *plain = spec->name;
        spec->name = g_strdup_printf("%s/%s/%s", group->core,
                                     spec->tracepoint ? plain : parts->name, parts->modifiers);
    }
    if (parts->terms)
        TRY(pmu_apply_terms(pmu, parts->terms, spec));
    g_autofree char *modifiers = g_strconcat(parts->modifiers, group->modifiers, NULL);
    return apply_modifiers(modifiers, spec);
}

static struct error *parse_event(const struct group *group, const char *text)
{
    g_autofree char *copy = g_strdup(text);
    struct event_text parts;
    TRY(cut_event(copy, &parts));
    struct event_list *list = group->list;
    size_t first = list->specs.count;
    const char *pmu = parts.terms && pmu_exists(parts.name) ? parts.name : NULL;
    if (strchr(parts.name, ':'))
        tracepoint_expand(parts.name, list);
    if (list->specs.count == first) {
        vec_push(&list->specs,
                 (struct event_spec){.name = g_strdup(text), .attr.type = PERF_TYPE_RAW});
        if (pmu)
            pmu_bind(pmu, &vec_last(&list->specs));
        else
            TRY(encode_name(parts.name, &vec_last(&list->specs)));
    }
    for (size_t i = first; i < list->specs.count; i++)
        TRY(finish_event(group, &parts, pmu, &list->specs.items[i]));
    return NULL;
}

static struct error *parse_members(struct group *group, const GPtrArray *members)
{
    group->start = group->list->specs.count;
    for (guint i = 0; i < members->len; i++) {
        const char *text = members->pdata[i];
        TRY(error_wrap(parse_event(group, text), "cannot use the event '%s'", text));
    }
    return NULL;
}

// A group cannot span two PMUs, so on a hybrid CPU it is repeated for each kind of core.
static struct error *repeat_for_cores(struct group *group, const GPtrArray *members)
{
    bool fits_any_core = false;
    for (size_t i = group->start; i < group->list->specs.count; i++)
        fits_any_core |= group->list->specs.items[i].fits_any_core;
    g_auto(GStrv) cores = fits_any_core ? pmu_hybrid_cores() : NULL;
    if (!cores || !*cores)
        return NULL;
    event_list_truncate(group->list, group->start);
    for (char **core = cores; *core; core++) {
        group->core = *core;
        TRY(parse_members(group, members));
    }
    return NULL;
}

// [NAME]{EVENT,...}[:MODIFIERS], or one event.
static struct error *parse_group(struct event_list *list, char *text)
{
    struct group group = {.list = list, .modifiers = ""};
    char *open = strchr(text, '{'), *close = strrchr(text, '}');
    if (open || close) {
        if (!open || !close || close < open || (close[1] && close[1] != ':'))
            return error_usage("cannot use '%s': a group is written {EVENT,EVENT}[:MODIFIERS]",
                               text);
        *close = '\0';
        group.has_braces = true;
        group.modifiers = close[1] ? close + 2 : "";
    }
    g_autoptr(GPtrArray) members = split_events(open ? open + 1 : text);
    TRY(parse_members(&group, members));
    return repeat_for_cores(&group, members);
}

struct error *event_list_parse(struct event_list *list, const char *text)
{
    g_autoptr(GPtrArray) groups = split_events(text);
    for (guint i = 0; i < groups->len; i++)
        TRY(parse_group(list, groups->pdata[i]));
    return NULL;
}
