// SPDX-License-Identifier: GPL-3.0-or-later
// The command line of the commands that read a recording, and the options that they share.
#pragma once

#include "profile/load_options.h"
#include "views/table.h"

#include <argp.h>

// What the shared options ask for.
struct reading {
    const char *input;
    struct load_options load;
    const char *output; // or NULL
    enum table_format format;
    bool takes_more_events;
    double min_percent; // unless it is given: 0.5 for text, and 0 for programs
};

// Every reading command takes --symfs, --vmlinux, --unwinder and -j. It chooses among the rest, so
// that its --help lists only those that apply.
enum shared_options {
    TAKES_INPUT = 1 << 0,   // -i
    TAKES_FILTERS = 1 << 1, // --pid, --tid, --comm and --time
    TAKES_STACKS = 1 << 2,  // -e, --weight, --data, --level, --focus, --no-inline and --full-names
    TAKES_HIDE = 1 << 3,
    TAKES_JSON = 1 << 4,
    TAKES_MIN_PERCENT = 1 << 5,
    TAKES_MORE_EVENTS = 1 << 6, // -e may name several
    TAKES_PROFILE = TAKES_INPUT | TAKES_FILTERS | TAKES_STACKS | TAKES_HIDE,
};

struct syntax {
    // As in struct argp, for what only this command has. Any may be NULL.
    const struct argp_option *options;
    argp_parser_t parser;
    const char *args_doc, *doc;

    unsigned shared;                  // a set of enum shared_options
    const char *output_doc, *csv_doc; // the help for -o FILE and --csv, if the command takes them
};

// Exits on wrong usage. `reading` starts as zero. The command's parser has `arguments` as its
// input, and `reading` is complete by the time that it gets ARGP_KEY_END.
void reading_parse(const struct syntax *syntax, int argc, char **argv, struct reading *reading,
                   void *arguments);
void reading_clear(struct reading *reading);
#define OWNED_READING CLEANUP(reading_clear) struct reading

// Takes the argument of -e, and cuts it up in place.
void reading_add_events(struct argp_state *state, char *list, struct reading *reading);
// Exits unless `text` is a number from 0 to 100.
double reading_parse_percent(struct argp_state *state, const char *text);
