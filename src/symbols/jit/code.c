// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/code.h"

#include "symbols/symbol_table.h"

#include <glib.h>

enum {
    DUMP_MAGIC = 0x4A695444,
    DUMP_HEADER_SIZE = 40,
    DUMP_HAS_ARCH_TIMES = 1,
    DUMP_PREFIX_SIZE = 16,
    DUMP_PID_OFFSET = 20,
    DUMP_PID_BEFORE_NAME = 40, // in a load
    DUMP_CODE_LOAD = 0,
    DUMP_CODE_MOVE = 1,
};

struct moment {
    uint64_t time;
    const struct space *functions;
};

struct jit_code {
    enum jit_format format;
    struct cursor whole, unread;
    bool has_clock_times;
    struct space_pool *pool;
    const struct space *functions;
    VEC(struct moment) kept;
};

static void add_function(struct jit_code *code, uint64_t start, uint64_t size, uint64_t name_offset)
{
    code->functions = space_overwrite(
        code->pool, code->functions, &(struct mapping){start, start + size, .offset = name_offset});
}

static void skip_any(struct cursor *cursor, const char *characters)
{
    while (cursor_left(cursor) && *cursor->at && strchr(characters, *cursor->at))
        cursor_take(cursor, 1);
}

static bool skip_prefix(struct cursor *cursor, const char *prefix)
{
    size_t length = strlen(prefix);
    return cursor_left(cursor) >= length &&
           g_ascii_strncasecmp((const char *)cursor->at, prefix, length) == 0 &&
           cursor_take(cursor, length);
}

// A number with the blanks after it.
static uint64_t read_hex(struct cursor *line)
{
    skip_prefix(line, "0x");
    const uint8_t *start = line->at;
    uint64_t value = 0;
    while (cursor_left(line) && g_ascii_isxdigit(*line->at) && !(value >> 60))
        value = value << 4 | g_ascii_xdigit_value(cursor_u8(line));
    const uint8_t *end = line->at;
    skip_any(line, " \t");
    if (end == start || line->at == end)
        cursor_fail(line);
    return value;
}

static size_t line_length(struct cursor text)
{
    size_t length = 0;
    while (length < cursor_left(&text) && text.at[length] && text.at[length] != '\n' &&
           text.at[length] != '\r')
        length++;
    return length;
}

// "START SIZE NAME"
static void read_map(struct jit_code *code)
{
    struct cursor *text = &code->unread;
    skip_prefix(text, "\xef\xbb\xbf");
    while (cursor_left(text)) {
        struct cursor line = cursor_split(text, line_length(*text));
        bool has_end = cursor_take(text, 1);
        skip_any(&line, " \t");
        uint64_t start = read_hex(&line), size = read_hex(&line);
        // A last line that has no end may have half a name, which must not replace a whole one.
        if (cursor_left(&line) && (has_end || !space_find(code->functions, start)))
            add_function(code, start, size, line.at - code->whole.at);
    }
}

static void read_dump_header(struct jit_code *code)
{
    struct cursor header = code->whole;
    uint32_t magic = cursor_u32(&header);
    cursor_take(&header, 4); // version
    uint32_t size = cursor_u32(&header);
    cursor_take(&header, 20); // machine, padding, pid and time
    code->has_clock_times = !(cursor_u64(&header) & DUMP_HAS_ARCH_TIMES);
    cursor_take(&code->unread, magic == DUMP_MAGIC && size >= DUMP_HEADER_SIZE ? size : UINT64_MAX);
}

static void read_dump_record(struct jit_code *code, uint32_t kind, struct cursor body)
{
    cursor_take(&body, 16); // pid, tid, and the address once more
    uint64_t address = cursor_u64(&body);
    if (kind == DUMP_CODE_LOAD) {
        uint64_t size = cursor_u64(&body);
        cursor_take(&body, 8); // serial number
        const uint8_t *name = (const uint8_t *)cursor_string(&body);
        if (!body.failed)
            add_function(code, address, size, name - code->whole.at);
    } else if (kind == DUMP_CODE_MOVE) {
        uint64_t destination = cursor_u64(&body), size = cursor_u64(&body);
        const struct mapping *moved = space_find(code->functions, address);
        if (moved && !body.failed)
            add_function(code, destination, size, moved->offset);
    }
}

static void read_dump_until(struct jit_code *code, uint64_t time)
{
    for (;;) {
        struct cursor ahead = code->unread;
        uint32_t kind = cursor_u32(&ahead), size = cursor_u32(&ahead);
        uint64_t written_at = cursor_u64(&ahead);
        struct cursor body = cursor_split(&ahead, (uint64_t)size - DUMP_PREFIX_SIZE);
        if (ahead.failed || (written_at > time && code->has_clock_times))
            return;
        read_dump_record(code, kind, body);
        code->unread = ahead;
    }
}

struct jit_code *jit_code_new(enum jit_format format, struct cursor bytes)
{
    struct jit_code *code = g_new(struct jit_code, 1);
    *code = (struct jit_code){format, bytes, bytes, .pool = space_pool_new_for_drafts()};
    if (format == JIT_MAP)
        read_map(code);
    else
        read_dump_header(code);
    return code;
}

void jit_code_free(struct jit_code *code)
{
    space_pool_free(code->pool);
    vec_free(&code->kept);
    g_free(code);
}

void jit_code_keep(struct jit_code *code, uint64_t time)
{
    read_dump_until(code, time);
    space_pool_freeze(code->pool);
    vec_push(&code->kept, (struct moment){time, code->functions});
}

const struct mapping *jit_code_find(struct jit_code *code, uint64_t address, uint64_t time)
{
    size_t kept = FIRST_NOT_BELOW(&code->kept, time);
    if (kept < code->kept.count && code->kept.items[kept].time == time)
        return space_find(code->kept.items[kept].functions, address);
    if (code->format == JIT_DUMP)
        read_dump_until(code, time);
    return space_find(code->functions, address);
}

bool jit_code_is_a_childs(const struct jit_code *code, const struct mapping *function)
{
    struct cursor owner = code->whole, writer = code->whole;
    cursor_take(&owner, DUMP_PID_OFFSET);
    cursor_take(&writer, function->offset - DUMP_PID_BEFORE_NAME);
    return code->format == JIT_DUMP && cursor_u32(&writer) != cursor_u32(&owner);
}

char *jit_code_name(const struct jit_code *code, const struct mapping *function)
{
    struct cursor text = code->whole;
    cursor_take(&text, function->offset);
    return g_strchomp(g_strndup((const char *)text.at, line_length(text)));
}

bool jit_code_has_clock_times(const struct jit_code *code)
{
    return code->has_clock_times;
}
