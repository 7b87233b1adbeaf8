// SPDX-License-Identifier: GPL-3.0-or-later
// Keeps enough descriptors free that no file has to be given up for want of one.
#pragma once

#include <stdbool.h>

// How many more can be opened.
unsigned descriptors_left(void);
// Whether a descriptor that was just opened may be held for long. The highest numbers are left to
// the threads that open files for a moment.
bool descriptor_is_spare(int fd);
