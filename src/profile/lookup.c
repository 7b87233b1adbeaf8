// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/lookup.h"

#include "profile/short_name.h"
#include "profile/totals.h"
#include "symbols/demangle.h"

enum {
    MAX_SUGGESTIONS = 8,
    LONGEST_TYPO = 64,
};

struct suggestion {
    const char *name;
    size_t distance;
    uint64_t weight;
};

bool name_answers_to(const char *full, const char *name)
{
    if (g_str_equal(full, name))
        return true;
    g_autofree char *shortened = short_name(full);
    if (g_str_equal(shortened, name))
        return true;
    g_autofree char *typed = name_is_core_of(name, full) ? short_name(name) : NULL;
    return typed && g_str_equal(shortened, typed);
}

static bool has_name(const struct function *function, const char *name)
{
    for (const char **alias = function->aliases; alias && *alias; alias++)
        if (name_answers_to(*alias, name))
            return true;
    return name_answers_to(function->name, name);
}

// Levenshtein's distance, without regard to case.
static size_t edit_distance(const char *left, const char *right)
{
    size_t length = strlen(right), row[LONGEST_TYPO + 1];
    if (length > LONGEST_TYPO || strlen(left) > LONGEST_TYPO)
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 1; left[i - 1]; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced =
                diagonal + (g_ascii_tolower(left[i - 1]) != g_ascii_tolower(right[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, 1 + MIN(row[j], row[j - 1]));
        }
    }
    return row[length];
}

// Keeps `name` if it is closer to what was typed than the best so far.
static void consider(struct suggestion *best, const char *name, const char *typed)
{
    size_t allowed = strlen(typed) < 5 ? 1 : 2;
    g_autofree char *shortened = short_name(name);
    size_t distance = edit_distance(shortened, typed);
    if (distance > allowed)
        distance = strcasestr(shortened, typed) ? allowed + 1 : SIZE_MAX;
    if (distance < best->distance) {
        best->name = name;
        best->distance = distance;
    }
}

static int compare_suggestions(const void *first, const void *second)
{
    const struct suggestion *left = first, *right = second;
    return COMPARE(left->distance, right->distance)
               ?: COMPARE(right->weight, left->weight) ?: strcmp(left->name, right->name);
}

static struct error *explain_absence(const struct profile *profile, uint32_t event,
                                     const char *name)
{
    g_autofree char *typed = short_name(name);
    OWNED(totals) *totals = totals_new(profile, event, &(struct total_keys){{KEY_SYMBOL}, 1});
    OWNED_VEC(struct suggestion) suggestions = {0};
    VEC_FOREACH(row, &totals->rows) {
        const struct function *function =
            &profile->functions.items[profile->frames.items[row->frame].function];
        struct suggestion best = {.distance = SIZE_MAX, .weight = row->total};
        consider(&best, function->name, typed);
        for (const char **alias = function->aliases; alias && *alias; alias++)
            consider(&best, *alias, typed);
        if (best.name)
            vec_push(&suggestions, best);
    }
    if (!suggestions.count)
        return error_new("no sample holds a function named '%s'; 'unspool report' lists those "
                         "that were sampled",
                         name);
    vec_sort(&suggestions, compare_suggestions);
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    VEC_FOREACH(each, &suggestions)
        if (g_hash_table_size(listed) < MAX_SUGGESTIONS &&
            g_hash_table_add(listed, (char *)each->name))
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", each->name);
    return error_new("no sample holds a function named '%s'; near matches: %s", name, list->str);
}

struct error *lookup_function(const struct profile *profile, uint32_t event, const char *name,
                              bool **matches)
{
    g_autofree uint8_t *stack_uses = profile_stack_uses(profile, event);
    g_autofree uint8_t *uses = g_new0(uint8_t, profile->functions.count + 1);
    for (size_t i = 0; i < profile->stacks.count; i++)
        uses[profile_leaf(profile, i)->function] |= stack_uses[i];

    g_autofree bool *flags = g_new(bool, profile->functions.count);
    bool is_sampled = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        flags[i] = uses[i] != USED_BY_OTHERS && has_name(&profile->functions.items[i], name);
        is_sampled |= flags[i] && (uses[i] & USED_BY_EVENT);
    }
    if (!is_sampled)
        return explain_absence(profile, event, name);
    *matches = g_steal_pointer(&flags);
    return NULL;
}
