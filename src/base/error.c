// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/error.h"

#include <stdarg.h>

#define FORMAT_ARGUMENTS(format)                           \
    ({                                                     \
        va_list arguments;                                 \
        va_start(arguments, format);                       \
        char *text_ = g_strdup_vprintf(format, arguments); \
        va_end(arguments);                                 \
        text_;                                             \
    })

static struct error *allocate(struct error error)
{
    return g_memdup2(&error, sizeof error);
}

struct error *error_new(const char *format, ...)
{
    return allocate((struct error){.message = FORMAT_ARGUMENTS(format)});
}

struct error *error_usage(const char *format, ...)
{
    return allocate((struct error){.message = FORMAT_ARGUMENTS(format), .is_usage = true});
}

struct error *error_from_errno(int errnum, const char *format, ...)
{
    g_autofree char *context = FORMAT_ARGUMENTS(format);
    char *message = g_strconcat(context, ": ", g_strerror(errnum), NULL);
    return allocate((struct error){.message = message, .errnum = errnum});
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (error) {
        g_autofree char *context = FORMAT_ARGUMENTS(format);
        g_autofree char *cause = error->message;
        error->message = g_strconcat(context, ": ", cause, NULL);
    }
    return error;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *error)
{
    if (error)
        g_free(error->message);
    g_free(error);
}
