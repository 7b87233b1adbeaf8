// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/short_name.h"

#include <glib.h>
#include <stdbool.h>

struct shortener {
    const char *at;
    GString *name;
    size_t last_word;     // where the name starts, if all before it proves to be a return type
    unsigned kept_depth;  // within brackets that stay, as in "<T as Trait>"
    bool takes_list;      // a bracket here would open arguments or parameters
    bool follows_generic; // template arguments have just ended
};

static bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (c & 0x80);
}

static size_t match_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return strlen(*prefixes);
    return 0;
}
#define MATCH(text, ...) match_any(text, (const char *const[]){__VA_ARGS__, NULL})

// The length of an operator's name, whose brackets pair with nothing; or 0.
static size_t operator_length(const char *text)
{
    size_t length = *text == 'o' ? MATCH(text, "operator") : 0;
    if (!length || is_word_character(text[length]))
        return 0;
    return length + MATCH(text + length, "()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>",
                          "<=", ">=", "->", " new[]", " delete[]", "\"\" ", "<", ">",
                          "==", "!=", "&&", "||", "++", "--",
                          "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "+", "-", "*", "/", "%",
                          "&", "|", "^", "~", "!", "=", ",", " ");
}

// Returns what follows the bracket that closes the one at `at`, or NULL. Within parentheses, '<'
// and '>' may be comparisons.
static const char *skip_list(const char *at)
{
    unsigned angles = 0, parentheses = 0;
    do {
        at += strcspn(at, "()<>-o"); // all that can start a bracket, an arrow or an operator
        size_t inert = operator_length(at) ?: MATCH(at, "->");
        if (!*at || (*at == ')' && !parentheses))
            return NULL;
        if (*at == '(' || *at == ')')
            parentheses += *at == '(' ? 1 : -1;
        else if (!parentheses && (*at == '<' || *at == '>'))
            angles += *at == '<' ? 1 : -1;
        at += inert ?: 1;
    } while (angles || parentheses);
    return at;
}

static void keep(struct shortener *state, size_t length, bool takes_list)
{
    g_string_append_len(state->name, state->at, length);
    state->at += length;
    state->takes_list = takes_list;
    state->follows_generic = false;
}

static void drop_list(struct shortener *state, const char *list)
{
    bool is_parameters = *list == '(';
    // Only the names of function templates carry a return type.
    if (is_parameters && state->follows_generic && !state->kept_depth) {
        g_string_erase(state->name, 0, state->last_word);
        state->last_word = 0;
    }
    state->follows_generic = !is_parameters;
    state->at = skip_list(list);
    for (size_t length = is_parameters; state->at && length; state->at += length)
        length = MATCH(state->at, " const", " volatile", " &&", " &");
}

static void step(struct shortener *state)
{
    const char *at = state->at;
    size_t length = operator_length(at);
    if (length) {
        keep(state, length, true);
        state->at += MATCH(state->at, " <") ? 1 : 0;
    } else if (is_word_character(*at)) {
        while (is_word_character(at[length]))
            length++;
        keep(state, length, true);
    } else if (state->takes_list && (*at == '<' || *at == '(')) {
        drop_list(state, at);
    } else if (MATCH(at, "::<") && !MATCH(at + 3, "impl ", "lambda", "unnamed")) {
        drop_list(state, at + 2);
    } else if (MATCH(at, "[abi:")) {
        const char *end = strchr(at, ']');
        state->at = end ? end + 1 : NULL;
    } else if (MATCH(at, "->")) {
        keep(state, 2, false);
    } else {
        if (strchr("<({[", *at))
            state->kept_depth++;
        else if (strchr(">)}]", *at) && state->kept_depth)
            state->kept_depth--;
        else if (*at == ' ' && !state->kept_depth)
            state->last_word = state->name->len + 1;
        keep(state, 1, false);
    }
}

char *short_name(const char *demangled)
{
    if (!strpbrk(demangled, "<(["))
        return g_strdup(demangled);
    struct shortener state = {.at = demangled, .name = g_string_new(NULL)};
    while (state.at && *state.at)
        step(&state);
    if (!state.at || !state.name->len)
        g_string_assign(state.name, demangled);
    return g_string_free(state.name, FALSE);
}
