// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/function_argument.h"

#include "cli/filter_hint.h"
#include "profile/lookup.h"
#include "profile/short_name.h"

error_t function_argument_parse(int key, const char *value, struct argp_state *state,
                                const char **name)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a function; 'unspool report' lists them");
    if (key != ARGP_KEY_ARG || *name)
        return ARGP_ERR_UNKNOWN;
    *name = value;
    return 0;
}

bool function_argument_is_full(const char *name)
{
    g_autofree char *shortened = short_name(name);
    return !g_str_equal(shortened, name);
}

struct error *function_argument_find(const struct reading *reading, struct profile *profile,
                                     const char **name, bool **matches)
{
    *name = profile_string(profile, *name);
    struct error *absence = lookup_function(profile, profile->shown.items[0], *name, matches);
    g_autofree char *filters = filter_hint_options(&reading->load, true);
    return *filters ? error_wrap(absence, "with %s", filters) : absence;
}
