// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/diag.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

G_GNUC_PRINTF(2, 0) static void print_line(const char *label, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *clean = text_clean(message);
    const char *erase_progress_bar = isatty(STDERR_FILENO) ? "\r\033[K" : "";
    fprintf(stderr, "%sunspool: %s%s\n", erase_progress_bar, label, clean);
}

void diag_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

void diag_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("warning: ", format, arguments);
    va_end(arguments);
}
