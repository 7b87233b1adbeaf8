// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/colours.h"

static const struct {
    const char *name;
    uint32_t from, to;
} kinds[LABEL_COUNT] = {
    [LABEL_USER] = {"user", 0xf7965c, 0xfbcf6b},
    [LABEL_INLINED] = {"inlined", 0xf9e3bd, 0xfcefd2},
    [LABEL_KERNEL] = {"kernel", 0x86b8ec, 0xaed6f4},
    [LABEL_JIT] = {"JIT", 0x84cf92, 0xb4e39c},
    [LABEL_INCOMPLETE] = {"incomplete", 0xf2718c, 0xf2718c},
    [LABEL_WAIT] = {"waiting", 0xbfa8ec, 0xd2c2f3},
    [LABEL_THREAD] = {"thread", 0xcfccc6, 0xdedcd7},
};

uint32_t colour_mix(uint32_t from, uint32_t to, double fraction)
{
    uint32_t mixed = 0;
    for (int shift = 0; shift < 24; shift += 8)
        mixed |=
            (uint32_t)((from >> shift & 0xff) * (1 - fraction) + (to >> shift & 0xff) * fraction)
            << shift;
    return mixed;
}

uint32_t colour_of_label(const struct label *label)
{
    double shade = (double)(hash_pair(g_str_hash(label->name), 0) % 16) / 15;
    return colour_mix(kinds[label->kind].from, kinds[label->kind].to, shade);
}

uint32_t colour_of_kind(enum label_kind kind)
{
    return colour_mix(kinds[kind].from, kinds[kind].to, 0.5);
}

const char *kind_name(enum label_kind kind)
{
    return kinds[kind].name;
}
