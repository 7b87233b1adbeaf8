// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/code.h"

#include "base/idmap.h"
#include "symbols/jit/timeline.h"

enum {
    DUMP_MAGIC = 0x4A695444,
    DUMP_HEADER_SIZE = 40,
    DUMP_HAS_ARCH_TIMES = 1,
    DUMP_PREFIX_SIZE = 16,
    DUMP_PID_OFFSET = 20,
    DUMP_PID_BEFORE_NAME = 40, // in a load
    DUMP_START_BEFORE_NAME = 56,
    DUMP_CODE_LOAD = 0,
    DUMP_CODE_MOVE = 1,
    DUMP_CODE_DEBUG_INFO = 2,
    DUMP_CODE_UNWINDING_INFO = 4,
    // V8 adds this to the address of each line, for the sake of the files that perf inject makes.
    V8_LINE_SHIFT = 0x40,
};

#define V8_PADDING 0xDEADBEEF // in the header of its dumps

struct jit_code {
    enum jit_format format;
    struct cursor whole;
    bool has_usable_times;
    uint64_t line_shift;
    struct jit_timeline timeline;
    jit_function_list found; // scratch
};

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

static void read_stamp(struct cursor line, struct jit_function *next)
{
    uint64_t earliest = read_hex(&line), latest = read_hex(&line);
    if (line.failed)
        return;
    next->earliest = MAX(next->earliest, earliest);
    next->latest = MAX(next->latest == UINT64_MAX ? 0 : next->latest, latest);
}

static bool is_taken(const struct jit_timeline *timeline, uint64_t address)
{
    VEC_FOREACH(function, &timeline->functions) {
        if (function->start <= address && address < function->end)
            return true;
    }
    return false;
}

// "START SIZE NAME"
static void read_map(struct jit_code *code)
{
    struct cursor text = code->whole;
    struct jit_function next = {.latest = UINT64_MAX};
    while (cursor_left(&text)) {
        struct cursor line = cursor_split(&text, line_length(text));
        bool has_end = cursor_take(&text, 1);
        skip_prefix(&line, "\xef\xbb\xbf");
        if (code->has_usable_times && skip_prefix(&line, JIT_MAP_STAMP)) {
            read_stamp(line, &next);
            continue;
        }
        skip_any(&line, " \t");
        next.start = read_hex(&line);
        next.end = next.start + read_hex(&line);
        // A last line that has no end may have half a name, which must not rival a whole one.
        if (cursor_left(&line) && (has_end || !is_taken(&code->timeline, next.start))) {
            next.name_at = line.at - code->whole.at;
            jit_timeline_add(&code->timeline, next);
        }
    }
}

// Returns the records.
static struct cursor read_dump_header(struct jit_code *code)
{
    struct cursor header = code->whole, records = code->whole;
    uint32_t magic = cursor_u32(&header);
    cursor_take(&header, 4); // version
    uint32_t size = cursor_u32(&header);
    cursor_take(&header, 4); // machine
    code->line_shift = cursor_u32(&header) == V8_PADDING ? V8_LINE_SHIFT : 0;
    cursor_take(&header, 12); // pid and time
    code->has_usable_times &= !(cursor_u64(&header) & DUMP_HAS_ARCH_TIMES);
    cursor_take(&records, magic == DUMP_MAGIC && size >= DUMP_HEADER_SIZE ? size : UINT64_MAX);
    return records;
}

// What the records so far have said of the code that starts at each address.
struct start {
    size_t name_at, lines_at, unwinding_at;
    size_t next_lines_at; // lines come before their code
};

struct dump_reader {
    struct idmap by_address;
    VEC(struct start) starts;
    size_t next_unwinding_at; // it belongs to the next load
};

static struct start *start_at(struct dump_reader *reader, uint64_t address)
{
    uint32_t index = idmap_intern(&reader->by_address, address, 0, reader->starts.count);
    vec_extend_to(&reader->starts, index + 1);
    return &reader->starts.items[index];
}

// Fills in the place, the name and the lines, and returns true, if the record announces code.
static bool read_dump_record(const struct jit_code *code, struct dump_reader *reader, uint32_t kind,
                             struct cursor body, struct jit_function *function)
{
    if (kind == DUMP_CODE_DEBUG_INFO && cursor_left(&body)) {
        size_t record_at = body.at - code->whole.at - DUMP_PREFIX_SIZE;
        start_at(reader, cursor_u64(&body))->next_lines_at = record_at;
    }
    if (kind == DUMP_CODE_UNWINDING_INFO && cursor_left(&body))
        reader->next_unwinding_at = body.at - code->whole.at - DUMP_PREFIX_SIZE;
    if (kind != DUMP_CODE_LOAD && kind != DUMP_CODE_MOVE)
        return false;
    cursor_take(&body, 16); // pid, tid, and the address once more
    uint64_t address = cursor_u64(&body);
    function->start = kind == DUMP_CODE_MOVE ? cursor_u64(&body) : address;
    function->end = function->start + cursor_u64(&body);
    struct start known = *start_at(reader, address);
    if (kind == DUMP_CODE_LOAD) {
        cursor_take(&body, 8); // serial number
        const uint8_t *name = (const uint8_t *)cursor_string(&body);
        known =
            (struct start){body.failed ? 0 : name - code->whole.at, .lines_at = known.next_lines_at,
                           .unwinding_at = reader->next_unwinding_at};
        reader->next_unwinding_at = 0;
    }
    if (body.failed || !known.name_at)
        return false;
    *start_at(reader, function->start) = known;
    function->name_at = known.name_at;
    function->lines_at = known.lines_at;
    function->unwinding_at = known.unwinding_at;
    return true;
}

static struct cursor take_dump_record(struct cursor *records, uint32_t *kind, uint64_t *time)
{
    *kind = cursor_u32(records);
    uint32_t size = cursor_u32(records);
    *time = cursor_u64(records);
    return cursor_split(records, (uint64_t)size - DUMP_PREFIX_SIZE);
}

static void read_dump(struct jit_code *code)
{
    struct cursor records = read_dump_header(code);
    struct dump_reader reader = {0};
    struct jit_function next = {.latest = UINT64_MAX};
    while (cursor_left(&records)) {
        uint32_t kind;
        uint64_t time;
        struct cursor body = take_dump_record(&records, &kind, &time);
        if (records.failed || !read_dump_record(code, &reader, kind, body, &next))
            continue;
        if (code->has_usable_times)
            next.earliest = next.latest = MAX(next.earliest, time);
        jit_timeline_add(&code->timeline, next);
    }
    idmap_clear(&reader.by_address);
    vec_free(&reader.starts);
}

struct jit_code *jit_code_new(enum jit_format format, struct cursor bytes, bool is_monotonic)
{
    struct jit_code *code = g_new(struct jit_code, 1);
    *code = (struct jit_code){format, bytes, .has_usable_times = is_monotonic};
    if (format == JIT_MAP)
        read_map(code);
    else
        read_dump(code);
    jit_timeline_index(&code->timeline);
    return code;
}

void jit_code_free(struct jit_code *code)
{
    jit_timeline_clear(&code->timeline);
    vec_free(&code->found);
    g_free(code);
}

bool jit_code_has_usable_times(const struct jit_code *code)
{
    return code->has_usable_times || code->format == JIT_MAP;
}

static struct cursor name_of(const struct jit_code *code, const struct jit_function *function)
{
    struct cursor text = code->whole;
    cursor_take(&text, function->name_at);
    size_t length = line_length(text);
    while (length && g_ascii_isspace(text.at[length - 1]))
        length--;
    return cursor_split(&text, length);
}

static bool has_namesake(const struct jit_code *code, const struct jit_rivals *rivals,
                         const struct jit_function *function)
{
    for (unsigned i = 0; i < rivals->count; i++) {
        struct cursor name = name_of(code, function), other = name_of(code, rivals->functions[i]);
        if (cursor_left(&name) == cursor_left(&other) &&
            (!name.at || !other.at || memcmp(name.at, other.at, cursor_left(&name)) == 0))
            return true;
    }
    return false;
}

struct jit_rivals jit_code_find(struct jit_code *code, uint64_t address, uint64_t time)
{
    struct jit_rivals rivals = {.until = jit_timeline_find(&code->timeline, address, time,
                                                           code->format == JIT_MAP, &code->found)};
    rivals.is_certain = code->found.count == 1;
    VEC_FOREACH(function, &code->found) {
        if (has_namesake(code, &rivals, *function))
            continue;
        rivals.has_more = rivals.count == JIT_RIVALS_MAX;
        if (rivals.has_more)
            break;
        rivals.functions[rivals.count++] = *function;
    }
    return rivals;
}

bool jit_code_is_a_childs(const struct jit_code *code, const struct jit_function *function)
{
    struct cursor owner = code->whole, writer = code->whole;
    cursor_take(&owner, DUMP_PID_OFFSET);
    cursor_take(&writer, function->name_at - DUMP_PID_BEFORE_NAME);
    return code->format == JIT_DUMP && cursor_u32(&writer) != cursor_u32(&owner);
}

char *jit_code_name(const struct jit_code *code, const struct jit_function *function)
{
    struct cursor name = name_of(code, function);
    return g_strndup((const char *)name.at, cursor_left(&name));
}

struct cursor jit_code_bytes(const struct jit_code *code, const struct jit_function *function)
{
    struct cursor records = code->whole;
    cursor_take(&records, function->name_at - DUMP_START_BEFORE_NAME);
    struct cursor body = take_dump_record(&records, &(uint32_t){0}, &(uint64_t){0});
    if (!cursor_take(&body, DUMP_START_BEFORE_NAME - DUMP_PREFIX_SIZE))
        return (struct cursor){0};
    cursor_string(&body);
    return cursor_split(&body, MIN(cursor_left(&body), function->end - function->start));
}

struct cursor jit_code_eh_frame(const struct jit_code *code, const struct jit_function *function)
{
    if (!function->unwinding_at)
        return (struct cursor){0};
    struct cursor records = code->whole;
    cursor_take(&records, function->unwinding_at);
    struct cursor body = take_dump_record(&records, &(uint32_t){0}, &(uint64_t){0});
    uint64_t size = cursor_u64(&body), header_size = cursor_u64(&body);
    cursor_take(&body, 8);                          // how much of it is mapped
    return cursor_split(&body, size - header_size); // .eh_frame_hdr follows it
}

// Each entry holds from its address up to the next one's. Unless `true_path` is NULL, it replaces
// the entries' paths, which have its length. Returns false unless all of the record makes sense.
static bool read_lines(const struct jit_code *code, const struct jit_function *function,
                       uint64_t address, const char *true_path, struct jit_line *result)
{
    struct cursor records = code->whole;
    cursor_take(&records, function->lines_at);
    struct cursor body = take_dump_record(&records, &(uint32_t){0}, &(uint64_t){0});
    uint64_t base = cursor_u64(&body) + code->line_shift, best = 0;
    const char *path = "", *best_path = NULL;
    uint32_t best_number = 0;
    for (uint64_t left = cursor_u64(&body); left; left--) {
        uint64_t offset = cursor_u64(&body) - base;
        uint32_t number = cursor_u32(&body);
        cursor_take(&body, 4); // column
        if (true_path)
            cursor_take(&body, strlen(true_path) + 1);
        const char *name = true_path ?: cursor_string(&body);
        if (body.failed)
            return false;
        path = g_str_equal(name, "\xff") ? path : name; // which stands for the one before
        if (!*path || !g_utf8_validate(path, -1, NULL))
            return false;
        if (offset >= best && offset <= address - function->start) {
            best = offset;
            best_number = number;
            best_path = path;
        }
    }
    if (body.failed || cursor_left(&body) >= 8)
        return false;
    *result = (struct jit_line){best_number ? g_strdup(best_path) : NULL, best_number};
    return true;
}

// V8's names are "KIND:FUNCTION PATH:LINE:COLUMN". Changes `name`.
static const char *path_in_v8_name(char *name)
{
    char *colon;
    for (int fields = 2; fields && (colon = strrchr(name, ':')); fields--)
        *colon = '\0';
    const char *space = strchr(name, ' ');
    return space ? space + 1 : "";
}

struct jit_line jit_code_line(const struct jit_code *code, const struct jit_function *function,
                              uint64_t address)
{
    struct jit_line line = {0};
    g_autofree char *v8_name = code->line_shift ? jit_code_name(code, function) : NULL;
    // For interpreted and baseline code, V8 gives the offsets of bytecodes as if they were
    // addresses.
    const char *colon = v8_name ? strchr(v8_name, ':') : NULL;
    if (!function->lines_at || (colon && (colon[1] == '~' || colon[1] == '^')))
        return line;
    // node 20 often writes freed memory in place of the path.
    if (!read_lines(code, function, address, NULL, &line) && v8_name)
        read_lines(code, function, address, path_in_v8_name(v8_name), &line);
    return line;
}
