// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/event_parts.h"

#include "events/event_spec.h"

size_t event_name_core_length(const char *name)
{
    bool has_core = g_str_has_prefix(name, "cpu_") || g_str_has_prefix(name, "armv") ||
                    g_str_has_prefix(name, "apple_");
    const char *slash = strchr(name, '/');
    return has_core && slash && strchr(slash + 1, '/') ? slash - name : 0;
}

char *event_name_stem(const char *name)
{
    size_t core = g_str_has_prefix(name, "cpu/") ? strlen("cpu") : event_name_core_length(name);
    const char *stem = core ? name + core + 1 : name;
    return g_strndup(stem, strcspn(stem, core ? ",:/" : ":/"));
}

// The event's name as it is written for all kinds of core at once.
static char *name_without_core(const char *name, bool keeps_precision)
{
    size_t core = event_name_core_length(name);
    if (!core)
        return g_strdup(name);
    const char *terms = name + core + 1, *end = strrchr(name, '/');
    int length = (int)strcspn(terms, ":/");
    g_autoptr(GString) modifiers = g_string_new(NULL);
    for (const char *at = terms + length; *at; at++) {
        if (*at != ':' && at != end && (keeps_precision || g_ascii_tolower(*at) != 'p'))
            g_string_append_c(modifiers, *at);
    }
    if (strcspn(terms, ",=") < (size_t)length)
        return g_strdup_printf("cpu/%.*s/%s", length, terms, modifiers->str);
    return g_strdup_printf("%.*s%s%s", length, terms, modifiers->len ? ":" : "", modifiers->str);
}

static uint32_t pmu_of(const struct perf_event_attr *attr)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    return is_generic ? attr->config >> PERF_PMU_TYPE_SHIFT : attr->type;
}

static bool lacks_pmu_of(const struct whole_event *whole, const struct event *event)
{
    VEC_FOREACH(part, &whole->parts) {
        if (pmu_of(&(*part)->attr) == pmu_of(&event->attr))
            return false;
    }
    return true;
}

// Those of `apart` that are true, by the index in the recording, join no other.
static void join(const struct recording *recording, const bool *apart, struct whole_events *events)
{
    g_autoptr(GHashTable) open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    VEC_FOREACH(item, &recording->events) {
        const struct event *event = *item;
        bool can_join =
            !apart[event->index] && event_needs_pmu(&event->attr) && pmu_of(&event->attr);
        // perf mem's parts differ in precision: the one in a group does not have it in its name.
        g_autofree char *key = can_join ? name_without_core(event->name, false) : NULL;
        gpointer found;
        uint32_t id = key && g_hash_table_lookup_extended(open, key, NULL, &found)
                          ? GPOINTER_TO_UINT(found)
                          : NO_ID;
        if (id < events->all.count && lacks_pmu_of(&events->all.items[id], event)) {
            struct whole_event *whole = &events->all.items[id];
            g_free(whole->name);
            whole->name = name_without_core(event->name, true);
        } else {
            id = vec_push(&events->all, (struct whole_event){.name = g_strdup(event->name)});
            if (key)
                g_hash_table_insert(open, g_steal_pointer(&key), GUINT_TO_POINTER(id));
        }
        vec_push(&events->all.items[id].parts, event);
        vec_push(&events->of_part, id);
    }
}

enum likeness {
    UNLIKE,
    SAME_STEM,
    BUT_FOR_MODIFIERS,
    SAME_NAME,
};

static enum likeness compare_name(const char *name, const char *typed)
{
    if (g_str_equal(name, typed))
        return SAME_NAME;
    size_t core = event_name_core_length(typed);
    if (core && strncmp(name, typed, core + 1) != 0)
        return UNLIKE;
    g_autofree char *plain = name_without_core(name, true);
    g_autofree char *wanted = name_without_core(typed, true);
    size_t length = strlen(wanted);
    if (length && g_str_has_prefix(plain, wanted) &&
        (!plain[length] || plain[length] == ':' || wanted[length - 1] == '/'))
        return BUT_FOR_MODIFIERS;
    g_autofree char *stem = event_name_stem(name);
    return strchr(name, '/') && g_str_equal(stem, wanted) ? SAME_STEM : UNLIKE;
}

// Returns the whole event that fits best, or NO_ID. Sets `*part` if one of its parts fits better.
static uint32_t find_named(const struct whole_events *events, const char *typed,
                           const struct event **part)
{
    uint32_t best = NO_ID;
    enum likeness best_likeness = UNLIKE;
    VEC_FOREACH(whole, &events->all) {
        size_t parts = event_name_core_length(typed) ? whole->parts.count : 0;
        for (size_t i = 0; i <= parts; i++) {
            const struct event *candidate = i ? whole->parts.items[i - 1] : NULL;
            enum likeness likeness = compare_name(i ? candidate->name : whole->name, typed);
            if (likeness > best_likeness) {
                best_likeness = likeness;
                best = whole - events->all.items;
                *part = candidate;
            }
        }
    }
    return best;
}

static struct error *refuse_name(const struct whole_events *events, const char *typed)
{
    g_autoptr(GString) names = g_string_new(NULL);
    VEC_FOREACH(whole, &events->all) {
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", whole->name);
        if (whole->parts.count == 1 || !event_name_core_length(whole->parts.items[0]->name))
            continue;
        VEC_FOREACH(part, &whole->parts)
            g_string_append_printf(names, "%s%s", part == whole->parts.items ? " (" : " and ",
                                   (*part)->name);
        g_string_append_c(names, ')');
    }
    return error_new("the recording has no event '%s'; it has %s", typed, names->str);
}

struct error *whole_events_find(const struct recording *recording, const char *const *names,
                                size_t name_count, struct whole_events *events)
{
    g_autofree bool *apart = g_new0(bool, recording->events.count + 1);
    OWNED_WHOLE_EVENTS joined = {0};
    join(recording, apart, &joined);
    g_autofree bool *is_picked = g_new0(bool, recording->events.count + 1);
    OWNED_VEC(uint32_t) first_parts = {0};
    for (size_t i = 0; i < name_count; i++) {
        const struct event *named_part = NULL;
        uint32_t id = find_named(&joined, names[i], &named_part);
        if (id >= joined.all.count)
            return refuse_name(&joined, names[i]);
        const struct whole_event *whole = &joined.all.items[id];
        VEC_FOREACH(part, &whole->parts) {
            bool is_meant = !named_part || *part == named_part;
            if (is_meant && is_picked[(*part)->index])
                return error_usage("-e names %s twice", (*part)->name);
            is_picked[(*part)->index] |= is_meant;
            apart[(*part)->index] |= named_part != NULL;
        }
        vec_push(&first_parts, (named_part ?: whole->parts.items[0])->index);
    }
    join(recording, apart, events);
    VEC_FOREACH(part, &first_parts)
        vec_push(&events->picked, events->of_part.items[*part]);
    return NULL;
}

void whole_events_clear(struct whole_events *events)
{
    VEC_FOREACH(whole, &events->all) {
        g_free(whole->name);
        vec_free(&whole->parts);
    }
    vec_free(&events->all);
    vec_free(&events->of_part);
    vec_free(&events->picked);
}
