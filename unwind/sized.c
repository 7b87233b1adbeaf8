// SPDX-License-Identifier: LGPL-3.0-or-later
#include "sized.h"

#include "cursor.h"

#include <errno.h>

enum {
    // A larger size was never set, and its tail would be other memory. The kernel's limit is the
    // same.
    LARGEST_SIZE = 4096
};

static const void *refuse(int errnum)
{
    errno = errnum;
    return NULL;
}

const void *sized_convert(const void *given, void *spare, size_t own_size, size_t least_size)
{
    size_t size = *(const size_t *)given;
    if (size < least_size || size % sizeof size)
        return refuse(EINVAL);
    if (size > LARGEST_SIZE)
        return refuse(E2BIG);
    struct cursor bytes = cursor_over(given, size);
    memset(spare, 0, own_size);
    cursor_copy(&bytes, spare, size < own_size ? size : own_size);
    while (cursor_left(&bytes))
        if (cursor_u8(&bytes))
            return refuse(E2BIG);
    return spare;
}
