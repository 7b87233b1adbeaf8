// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/diag.h"

#include "base/text.h"

#include <stdarg.h>

#define DOMAIN "unspool"
// GLib's own level for warnings would abort a recording under G_DEBUG=fatal-warnings.
#define LEVEL_WARNING G_LOG_LEVEL_MESSAGE
#define LEVEL_NOTE G_LOG_LEVEL_INFO

G_GNUC_PRINTF(2, 0) static void say(GLogLevelFlags level, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *clean = text_clean(message);
    g_log(DOMAIN, level, "%s", clean);
}

void diag_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(LEVEL_NOTE, format, arguments);
    va_end(arguments);
}

void diag_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(LEVEL_WARNING, format, arguments);
    va_end(arguments);
}

static void call_hook(const char *domain G_GNUC_UNUSED, GLogLevelFlags level, const char *line,
                      void *context)
{
    const struct diag_hook *hook = context;
    hook->show(hook, level & LEVEL_WARNING, line);
}

void diag_set_hook(const struct diag_hook *hook)
{
    g_log_set_handler(DOMAIN, LEVEL_WARNING | LEVEL_NOTE, call_hook, (void *)hook);
}
