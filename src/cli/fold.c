// SPDX-License-Identifier: GPL-3.0-or-later
// unspool fold
#include "views/fold.h"
#include "cli/command.h"
#include "cli/reading.h"

static const struct syntax syntax = {
    .shared = TAKES_PROFILE,
    .doc = "Print one line for each distinct stack: comm;root;...;leaf WEIGHT.\v"
           "Kernel frames end in _[k], inlined ones in _[i] and JIT ones in _[j]. A stack that did "
           "not reach its root starts with [incomplete: REASON].\n\n"
           "Examples:\n"
           "  unspool fold > stacks.folded\n"
           "  unspool fold --weight samples --focus malloc",
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    reading_parse(&syntax, argc, argv, &reading, NULL);
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));
    fold_print(profile, event, stdout);
    return NULL;
}

const struct command command_fold = {"fold", "print folded stacks", run};
