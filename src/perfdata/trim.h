// SPDX-License-Identifier: GPL-3.0-or-later
// A stack copy takes the room that was asked for, however little was copied. This cuts it to size,
// and further if the record would exceed a limit.
#pragma once

#include "perfdata/sample.h"

size_t sample_trimmed_size(const struct record *record, const struct sample *sample, size_t limit);
// Writes that many bytes.
void sample_trim(const struct record *record, const struct sample *sample, size_t limit,
                 uint8_t *to);
