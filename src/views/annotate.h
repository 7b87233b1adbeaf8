// SPDX-License-Identifier: GPL-3.0-or-later
// One function's source lines and instructions, with their weights.
#pragma once

#include "annotation/annotation.h"

#include <stdio.h>

struct annotate_options {
    double min_percent;
    bool only_lines;
};

void annotate_print(const struct annotation *annotation, const struct annotate_options *options,
                    FILE *stream);
// It holds no source text.
void annotate_print_json(const struct annotation *annotation,
                         const struct annotate_options *options, FILE *stream);
