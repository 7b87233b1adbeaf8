// SPDX-License-Identifier: GPL-3.0-or-later
// The source text of the lines that a profile's frames have.
#pragma once

#include "annotation/sources.h"
#include "profile/profile.h"

struct frame_text {
    const char *text;  // belongs to the profile; or NULL
    const char *doubt; // as sources_doubt() gives it
};

// Returns a new array, by frame. The profile's names must be from `symbols`.
struct frame_text *frame_texts_new(struct profile *profile, const struct symbols *symbols,
                                   struct sources *sources);
