// SPDX-License-Identifier: GPL-3.0-or-later
// The colours of flame graphs, as 0xRRGGBB. All are light enough for dark text.
#pragma once

#include "profile/call_tree.h"

uint32_t colour_mix(uint32_t from, uint32_t to, double fraction);
// The kind gives the hue, and the name a shade that is the same in every graph.
uint32_t colour_of_label(const struct label *label);
uint32_t colour_of_kind(enum label_kind kind);
// For legends.
const char *kind_name(enum label_kind kind);
