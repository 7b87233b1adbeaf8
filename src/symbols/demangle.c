// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/demangle.h"

#include <glib.h>
#include <string.h>

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

// Cuts one of ".cold", ".part.3" and the like off the end.
static bool cut_suffix(char *name)
{
    static const char *const numbered[] = {".part",        ".isra",  ".constprop", ".lto_priv",
                                           ".llvm",        ".cold",  ".__uniq",    ".localalias",
                                           ".specialized", ".__part"};
    char *dot = strrchr(name, '.');
    if (!dot || dot == name)
        return false;
    if (g_str_equal(dot, ".cold") || g_str_equal(dot, ".localalias")) {
        *dot = '\0';
        return true;
    }
    if (!dot[1] || dot[1 + strspn(dot + 1, "0123456789")])
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++) {
        size_t length = strlen(numbered[i]);
        if ((size_t)(dot - name) > length && memcmp(dot - length, numbered[i], length) == 0) {
            *(dot - length) = '\0';
            return true;
        }
    }
    return false;
}

const char *symbol_suffixes(const char *symbol)
{
    g_autofree char *name = g_strdup(symbol);
    while (cut_suffix(name))
        continue;
    return symbol + strlen(name);
}

bool symbol_is_mangled(const char *symbol)
{
    return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

bool name_is_core_of(const char *name, const char *full)
{
    for (const char *at = full; *name && (at = strstr(at, name)); at++)
        if ((at == full || at[-1] == ' ') && strchr("([", at[strlen(name)]))
            return true;
    return false;
}

char *demangle(const char *symbol)
{
    // Go's symbols hold paths, and those may hold an @.
    bool may_have_version = symbol[0] && !strchr(symbol, '/');
    char *name =
        g_strndup(symbol, may_have_version ? 1 + strcspn(symbol + 1, "@") : strlen(symbol));
    while (cut_suffix(name))
        continue;
    char *demangled = NULL;
    if (symbol_is_mangled(name))
        demangled = cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    else if (g_str_has_prefix(name, "_D"))
        demangled = dlang_demangle(name, DMGL_PARAMS | DMGL_ANSI);
    if (!demangled)
        return name;
    g_free(name);
    return demangled;
}

char *join_folded_names(const char *const *names)
{
    const size_t listed_max = 3;
    size_t count = g_strv_length((char **)names);
    size_t listed = count > listed_max + 1 ? listed_max : count;
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < listed; i++)
        g_string_append_printf(text, "%s%s", i ? " | " : "", names[i]);
    if (listed < count && g_str_equal(names[count - 1], UNNAMED_TWINS))
        g_string_append(text, " | " UNNAMED_TWINS);
    else if (listed < count)
        g_string_append_printf(text, " | %zu others", count - listed);
    return g_string_free(text, false);
}
