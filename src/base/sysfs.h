// SPDX-License-Identifier: GPL-3.0-or-later
// The small text files in which the kernel describes itself.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

// The file's text without the white space around it, or NULL.
char *sysfs_read(const char *path_format, ...) G_GNUC_PRINTF(1, 2);
// The value of the sysctl kernel.NAME.
int64_t sysfs_kernel_setting(const char *name, int64_t fallback);
// The names in a folder, sorted, up to a NULL. A missing folder is empty.
GStrv sysfs_list(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

typedef VEC(int32_t) number_list;
#define OWNED_NUMBERS CLEANUP(vec_cleanup) number_list

// Appends the numbers of a list such as "0-3,8". False if it is not one.
bool numbers_parse(const char *text, number_list *numbers);
bool numbers_contain(const number_list *numbers, int32_t number);
// Sorts, and drops repeats.
void numbers_normalize(number_list *numbers);
// Appends the names in a folder that are numbers.
void numbers_from_folder(const char *path, number_list *numbers);
