// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/listing.h"

enum {
    OPTION_JSON = 0x780,
    OPTION_MIN_PERCENT,
};

double listing_parse_percent(const char *text, struct argp_state *state)
{
    char *end;
    double value = g_ascii_strtod(text, &end);
    if (end == text || end[*end == '%'] || !(value >= 0 && value <= 100))
        argp_error(state, "'%s' is not a percentage from 0 to 100", text);
    return value;
}

void listing_set_format(struct listing *listing, enum table_format format, struct argp_state *state)
{
    if (listing->format != FORMAT_TEXT && listing->format != format)
        argp_error(state, "give only one of --json and --csv");
    listing->format = format;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct listing *listing = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = listing->reading;
        listing->min_percent = -1;
        return 0;
    case OPTION_JSON:
        listing_set_format(listing, FORMAT_JSON, state);
        return 0;
    case OPTION_MIN_PERCENT:
        listing->min_percent = listing_parse_percent(value, state);
        return 0;
    case ARGP_KEY_END:
        if (listing->min_percent < 0)
            listing->min_percent = listing->format == FORMAT_TEXT ? 0.5 : 0;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"json", OPTION_JSON, .doc = "Print JSON"},
    {"min-percent", OPTION_MIN_PERCENT, "N",
     .doc = "Leave out rows below this share (default: 0.5 in text, otherwise 0)"},
    {0},
};

const struct argp listing_argp = {
    .options = options,
    .parser = parse_option,
    .children = (const struct argp_child[]){{.argp = &reading_argp}, {0}},
};

const struct argp comparing_argp = {
    .options = options,
    .parser = parse_option,
    .children = (const struct argp_child[]){{.argp = &shaping_argp}, {0}},
};
