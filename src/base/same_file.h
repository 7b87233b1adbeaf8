// SPDX-License-Identifier: GPL-3.0-or-later
// Whether two names or descriptors lead to one file.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

static inline bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}
