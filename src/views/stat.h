// SPDX-License-Identifier: GPL-3.0-or-later
// Totals for each event and thread.
#pragma once

#include "profile/stat.h"

#include <stdio.h>

void stat_print(const struct stat_table *stats, FILE *stream);
void stat_print_csv(const struct stat_table *stats, FILE *stream);
void stat_print_json(const struct stat_table *stats, FILE *stream);
