// SPDX-License-Identifier: GPL-3.0-or-later
// Totals for each event and thread.
#pragma once

#include "profile/stat.h"
#include "views/table.h"

void stat_print(const struct stat_table *stats, enum table_format format, FILE *stream);
