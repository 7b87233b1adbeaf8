// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/parse.h"

#include "events/pmu.h"
#include "events/processor.h"
#include "events/tracepoint.h"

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
    attr->precise_ip = precise ?: attr->precise_ip;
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

static struct error *refuse_name(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, ":", 2);
    struct event_spec trial = {0};
    if (parts[0] && parts[1] && generic_encode(parts[0], &trial.attr))
        return apply_modifiers(parts[1], &trial) ?: error_usage("it has two sets of modifiers");
    if (parts[0] && parts[1])
        TRY(tracepoint_check_access());
    return error_usage("this machine has no such event or PMU; 'unspool events' lists what it has");
}

// `core` is the PMU of one kind of core, or NULL if any PMU will do.
static struct error *encode_name(const char *name, const char *core, struct event_spec *spec)
{
    if (g_str_has_prefix(name, BREAKPOINT))
        return encode_breakpoint(name + strlen(BREAKPOINT), &spec->attr);
    if (!generic_encode(name, &spec->attr) && !pmu_parse_raw(name, &spec->attr)) {
        g_autofree char *owner = core ? g_strdup(core) : pmu_find_owner(name);
        if (pmu_has(owner, "events", name)) {
            pmu_bind(owner, spec);
            return pmu_apply_terms(owner, name, spec);
        }
        if (!pmu_encode_vendor(core, name, &spec->attr))
            return refuse_name(name);
    }
    if (core)
        pmu_bind(core, spec);
    return NULL;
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
};

// One event of a group, on its way into the list.
struct member {
    const struct group *group;
    const char *written;
    struct event_text text;
    size_t start; // in the list
};

static struct error *finish_spec(const struct member *member, struct event_spec *spec)
{
    const struct group *group = member->group;
    size_t index = spec->tracepoint ? (size_t)(spec - group->list->specs.items) : member->start;
    spec->whole = index;
    spec->group = group->has_braces ? group->start : index;
    spec->is_member = spec->whole != spec->group;
    g_autofree char *pmu = g_strdup(spec->pmu);
    if (member->text.terms)
        TRY(pmu_apply_terms(pmu, member->text.terms, spec));
    g_autofree char *modifiers = g_strconcat(member->text.modifiers, group->modifiers, NULL);
    return apply_modifiers(modifiers, spec);
}

// Whether the event is written cpu/TERMS/, which means every kind of core.
static bool names_cpu(const struct event_text *text)
{
    return text->terms && g_str_equal(text->name, "cpu");
}

static struct error *encode_spec(const struct event_text *text, const char *core,
                                 struct event_spec *spec)
{
    if (g_str_equal(text->name, MEM_EVENT_NAME))
        return processor_encode_mem(core, text->terms ?: "", spec);
    const char *pmu = core && names_cpu(text) ? core : text->name;
    if (!text->terms || !pmu_exists(pmu))
        return encode_name(text->name, core, spec);
    if (pmu_is_offline(pmu))
        return error_new("the cores of %s are all offline", pmu);
    pmu_bind(pmu, spec);
    return NULL;
}

static struct error *add_spec(const struct member *member, const char *core, const char *name)
{
    struct event_list *list = member->group->list;
    vec_push(&list->specs, (struct event_spec){.name = g_strdup(name),
                                               .written = g_strdup(member->written),
                                               .attr.type = PERF_TYPE_RAW});
    struct event_spec *spec = &vec_last(&list->specs);
    struct error *error = encode_spec(&member->text, core, spec);
    return error_first(error, finish_spec(member, spec));
}

// As perf names it.
static char *name_of_part(const struct event_text *text, const char *core)
{
    const char *event = names_cpu(text) ? "" : text->name, *terms = text->terms ?: "";
    return g_strdup_printf("%s/%s%s%s/%s", core, event, *event && *terms ? "," : "", terms,
                           text->modifiers);
}

// Fails only if no kind of core has the event.
static struct error *add_parts(const struct member *member, char **cores)
{
    struct error *failure = NULL;
    bool is_anywhere = false;
    for (char **core = cores; *core; core++) {
        g_autofree char *name = cores[1] ? name_of_part(&member->text, *core) : NULL;
        struct error *error = add_spec(member, *core, name ?: member->written);
        struct event_spec *part = &vec_last(&member->group->list->specs);
        if (error) {
            pmu_bind(*core, part);
            part->refusal = error_new("this kind of core has no such event");
        }
        is_anywhere |= !error;
        failure = error_first(failure, error);
    }
    if (is_anywhere)
        g_clear_pointer(&failure, error_free);
    return failure;
}

// Whether each kind of core needs its own encoding of the event.
static bool belongs_to_cores(const struct member *member, char **cores)
{
    const struct event_text *text = &member->text;
    if (!*cores || g_str_equal(*cores, "cpu") || (text->terms && pmu_exists(text->name)))
        return false;
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW};
    if (generic_encode(text->name, &attr))
        return event_needs_pmu(&attr) && !member->group->list->leaves_generic_whole;
    if (names_cpu(text) || g_str_equal(text->name, MEM_EVENT_NAME) ||
        pmu_parse_raw(text->name, &attr))
        return true;
    g_autofree char *owner = pmu_find_owner(text->name);
    if (owner)
        return pmu_is_core(owner);
    for (char **core = cores; *core; core++) {
        if (pmu_encode_vendor(*core, text->name, &attr))
            return true;
    }
    return false;
}

static struct error *parse_event(const struct group *group, const char *written)
{
    struct event_list *list = group->list;
    struct member member = {.group = group, .written = written, .start = list->specs.count};
    g_autofree char *copy = g_strdup(written);
    TRY(cut_event(copy, &member.text));
    if (strchr(member.text.name, ':'))
        tracepoint_expand(member.text.name, list);
    for (size_t i = member.start; i < list->specs.count; i++)
        TRY(finish_spec(&member, &list->specs.items[i]));
    if (list->specs.count > member.start)
        return NULL;
    g_auto(GStrv) cores = pmu_cores();
    return belongs_to_cores(&member, cores) ? add_parts(&member, cores)
                                            : add_spec(&member, NULL, written);
}

// [NAME]{EVENT,...}[:MODIFIERS], or one event.
static struct error *parse_group(struct event_list *list, char *text)
{
    struct group group = {.list = list, .start = list->specs.count, .modifiers = ""};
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
    for (guint i = 0; i < members->len; i++) {
        const char *member = members->pdata[i];
        TRY(error_wrap(parse_event(&group, member), "cannot use the event '%s'", member));
    }
    return NULL;
}

struct error *event_list_parse(struct event_list *list, const char *text)
{
    g_autoptr(GPtrArray) groups = split_events(text);
    for (guint i = 0; i < groups->len; i++)
        TRY(parse_group(list, groups->pdata[i]));
    return NULL;
}
