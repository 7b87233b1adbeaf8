// SPDX-License-Identifier: LGPL-3.0-or-later
// Tells the ORC formats apart.
#include "orc.h"

#include <stdio.h>
#include <string.h>

// A header is a hash of the kernel's definition of an entry.
static enum orc_format identify_by_header(const uint8_t *header, size_t size)
{
    static const uint8_t starts[ORC_FORMAT_COUNT][4] = {
        [ORC_FORMAT_6_3] = {0xdb, 0x84, 0xae, 0xd4},
        [ORC_FORMAT_6_4] = {0xfe, 0x5d, 0x32, 0xbf},
        [ORC_FORMAT_7_1] = {0x13, 0x7c, 0x36, 0xad},
    };
    for (enum orc_format format = ORC_FORMAT_6_3; format < ORC_FORMAT_COUNT; format++)
        if (size >= sizeof starts[0] && memcmp(header, starts[format], sizeof starts[0]) == 0)
            return format;
    return ORC_FORMAT_UNKNOWN;
}

static enum orc_format identify_by_release(const char *release)
{
    unsigned major, minor, patch, build = 0;
    if (!release || sscanf(release, "%4u.%4u.%4u-%6u", &major, &minor, &patch, &build) < 2)
        return ORC_FORMAT_UNKNOWN;
    unsigned version = major * 10000 + minor;
    // RHEL 9 took the newer format without its header.
    if (version == 50014 && build >= 517 && strstr(release, ".el9"))
        return ORC_FORMAT_6_4;
    if (version >= 40014 && version < 60003)
        return ORC_FORMAT_4_14;
    if (version == 60003)
        return ORC_FORMAT_6_3;
    // Every later release has a header.
    return version == 60004 ? ORC_FORMAT_6_4 : ORC_FORMAT_UNKNOWN;
}

unsigned orc_identify(const uint8_t *header, size_t size, const char *release)
{
    return header ? identify_by_header(header, size) : identify_by_release(release);
}
