// SPDX-License-Identifier: GPL-3.0-or-later
// A stack copy takes the room that was asked for, however little was copied. This cuts it to size.
#pragma once

#include "perfdata/sample.h"

size_t sample_trimmed_size(const struct record *record, const struct sample *sample);
// Writes that many bytes.
void sample_trim(const struct record *record, const struct sample *sample, uint8_t *to);
