// SPDX-License-Identifier: LGPL-3.0-or-later
// DWARF expressions, as far as they are allowed in call frame information.
#pragma once

#include "unwind/frame/frame_state.h"

// `kind` is LOCATION_EXPRESSION or LOCATION_AT_EXPRESSION. Most expressions only say "register plus
// offset", and become a plain location.
struct location expression_to_location(struct cursor expression, enum location_kind kind);

// `cfa`, unless NULL, is on the stack at the start.
enum unspool_stop expression_evaluate(struct cursor expression, const struct frame_state *frame,
                                      const uint64_t *cfa, uint64_t *result);
