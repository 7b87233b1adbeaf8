// SPDX-License-Identifier: GPL-3.0-or-later
// Flame graphs, each one file that needs nothing else.
#pragma once

#include "annotation/frame_texts.h"
#include "profile/call_tree.h"

#include <stdio.h>

// The title must have been through text_clean().
void flame_svg_print(const struct profile *profile, uint32_t event, const char *title,
                     FILE *stream);
// Opens on `event`, and offers every other that has buckets. A timeline adds a time strip.
// `texts` has the source of each frame, or is NULL.
void flame_html_print(const struct profile *profile, uint32_t event, const char *title,
                      const struct frame_text *texts, FILE *stream);

struct flame_box {
    uint32_t colour; // 0xRRGGBB
    const char *note;
};

struct flame {
    const struct call_tree *tree;
    const struct flame_box *boxes;  // by node
    const struct flame_box *legend; // up to one without a note
    const char *title, *subtitle;
};

void flame_svg_draw(const struct flame *flame, FILE *stream);
