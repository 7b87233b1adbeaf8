// SPDX-License-Identifier: GPL-3.0-or-later
#include "annotation/sources.h"

#include "base/clock.h"
#include "base/same_file.h"
#include "base/text.h"
#include "binaries/elf_file.h"
#include "symbols/dwarf/lines.h"

#include <sys/stat.h>

enum {
    LARGEST_FILE = 256 << 20,
    LONGEST_LINE = 1000, // in bytes; generated code has lines of megabytes
    TAB_WIDTH = 8,
    FILES_NAMED_MAX = 3,
};

enum verdict {
    SOURCE_UNREAD,
    SOURCE_GOOD,
    SOURCE_UNCHECKED,
    SOURCE_NEWER,
    SOURCE_DIFFERENT,
    SOURCE_MISSING,
    VERDICT_COUNT,
};

static const char *const findings[VERDICT_COUNT] = {
    [SOURCE_UNCHECKED] = "source could not be checked against the build",
    [SOURCE_NEWER] = "source changed after the build, by its time",
    [SOURCE_DIFFERENT] = "source changed, and is not what was compiled",
    [SOURCE_MISSING] = "source not found",
};

struct source_file {
    struct binary *binary;
    const char *raw_path;
    char *path;
    const uint8_t *md5;
    uint32_t last_line; // that any code has
    enum verdict verdict;
    GMappedFile *contents;
    VEC(struct cursor) lines;
};

struct sources {
    const struct source_options *options;
    int64_t recorded_at;
    VEC(struct source_file) files;
    struct idmap by_raw_path, by_path;
    GStringChunk *paths;
};

struct sources *sources_new(const struct source_options *options, int64_t recorded_at)
{
    struct sources *sources = g_new(struct sources, 1);
    *sources = (struct sources){options, recorded_at, .paths = g_string_chunk_new(1 << 12)};
    return sources;
}

void sources_free(struct sources *sources)
{
    VEC_FOREACH(file, &sources->files) {
        g_free(file->path);
        g_clear_pointer(&file->contents, g_mapped_file_unref);
        vec_free(&file->lines);
    }
    vec_free(&sources->files);
    idmap_clear(&sources->by_raw_path);
    idmap_clear(&sources->by_path);
    g_string_chunk_free(sources->paths);
    g_free(sources);
}

// Two units of one binary may have been compiled from different versions of a header.
static uint32_t intern_file(struct sources *sources, struct binary *binary,
                            const struct source_frame *frame)
{
    struct cursor md5 = cursor_over(frame->md5, frame->md5 ? MD5_SIZE : 0);
    uint32_t version = hash_pair((uintptr_t)binary, cursor_u64(&md5));
    const char *path = g_string_chunk_insert_const(sources->paths, frame->file);
    uint32_t id = idmap_intern(&sources->by_path, (uintptr_t)path, version, sources->files.count);
    if (id == sources->files.count)
        vec_push(&sources->files,
                 (struct source_file){binary, path, text_clean(path), .md5 = frame->md5});
    return id;
}

uint32_t sources_add(struct sources *sources, struct binary *binary,
                     const struct source_frame *frame)
{
    uint32_t id = idmap_find(&sources->by_raw_path, (uintptr_t)frame->file, 0);
    if (id == NO_ID)
        id = idmap_intern(&sources->by_raw_path, (uintptr_t)frame->file, 0,
                          intern_file(sources, binary, frame));
    struct source_file *file = &sources->files.items[id];
    file->last_line = MAX(file->last_line, frame->line);
    return id;
}

const char *sources_path(const struct sources *sources, uint32_t file)
{
    return sources->files.items[file].path;
}

// Tries ever shorter ends of the path, but none that could lead out of the directory.
static int open_beneath(const char *directory, const char *path)
{
    int fd = -1;
    const char *parent = g_strrstr(path, "../");
    for (const char *end = parent ? parent + 2 : path; directory && end && *end && fd < 0;
         end = strchr(end + 1, '/'))
        fd = file_open("%s/%s", directory, end);
    return fd;
}

// Compilers end a line at LF, CR LF or CR.
static void split_lines(struct source_file *file)
{
    struct cursor text = mapped_bytes(file->contents);
    if (cursor_left(&text) >= 3 && memcmp(text.at, "\ufeff", 3) == 0)
        cursor_take(&text, 3);
    while (cursor_left(&text) && file->lines.count < file->last_line) {
        size_t length = 0;
        while (length < cursor_left(&text) && text.at[length] != '\n' && text.at[length] != '\r')
            length++;
        vec_push(&file->lines, cursor_split(&text, length));
        if (cursor_u8(&text) == '\r' && cursor_left(&text) && *text.at == '\n')
            cursor_u8(&text);
    }
}

static bool has_md5(GMappedFile *contents, const uint8_t *md5)
{
    struct cursor bytes = mapped_bytes(contents);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(sum, bytes.at, cursor_left(&bytes));
    uint8_t digest[MD5_SIZE];
    g_checksum_get_digest(sum, digest, &(gsize){sizeof digest});
    return memcmp(digest, md5, MD5_SIZE) == 0;
}

static enum verdict judge_by_time(const struct sources *sources, const struct source_file *file,
                                  const struct stat *status)
{
    int64_t built_at = file->binary ? binary_build_time(file->binary, sources->recorded_at) : 0;
    if (nanoseconds_of(status->st_mtim) > (built_at ?: sources->recorded_at))
        return SOURCE_NEWER;
    // An old file that was moved or copied into place keeps its time, but not its inode's.
    bool was_put_there = nanoseconds_of(status->st_ctim) > sources->recorded_at;
    return built_at && g_path_is_absolute(file->raw_path) && !was_put_there ? SOURCE_GOOD
                                                                            : SOURCE_UNCHECKED;
}

// Replaces what was read before. The time of a copy says nothing.
static enum verdict load(const struct sources *sources, struct source_file *file, int fd,
                         const struct stat *status, bool is_copy)
{
    file->lines.count = 0;
    g_clear_pointer(&file->contents, g_mapped_file_unref);
    if (status->st_size > LARGEST_FILE ||
        !(file->contents = g_mapped_file_new_from_fd(fd, false, NULL)))
        return SOURCE_MISSING;
    split_lines(file);
    if (file->md5)
        return has_md5(file->contents, file->md5) ? SOURCE_GOOD : SOURCE_DIFFERENT;
    if (file->lines.count < file->last_line)
        return SOURCE_DIFFERENT;
    return is_copy ? SOURCE_UNCHECKED : judge_by_time(sources, file, status);
}

static enum verdict read_file(const struct sources *sources, struct source_file *file)
{
    OWNED_FD original = file_open("%s", file->raw_path);
    struct stat in_place = {0}, elsewhere;
    enum verdict verdict = fstat(original, &in_place) == 0
                               ? load(sources, file, original, &in_place, false)
                               : SOURCE_MISSING;
    OWNED_FD copy =
        verdict == SOURCE_GOOD ? -1 : open_beneath(sources->options->directory, file->raw_path);
    return fstat(copy, &elsewhere) == 0 && !is_same_file(&elsewhere, &in_place)
               ? load(sources, file, copy, &elsewhere, true)
               : verdict;
}

// A line that is not UTF-8 is taken for Latin-1.
static char *decode(struct cursor bytes)
{
    bool is_utf8 = g_utf8_validate_len((const char *)bytes.at, cursor_left(&bytes), NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t column = 0; cursor_left(&bytes) && text->len < LONGEST_LINE; column++) {
        const char *at = (const char *)bytes.at;
        gunichar c = is_utf8 ? g_utf8_get_char(at) : *bytes.at;
        cursor_take(&bytes, is_utf8 ? g_utf8_next_char(at) - at : 1);
        for (; c == '\t' && (column + 1) % TAB_WIDTH; column++)
            g_string_append_c(text, ' ');
        g_string_append_unichar(text, !c || c == '\t' || c == '\f' ? ' ' : c);
    }
    if (cursor_left(&bytes))
        g_string_append(text, "…");
    return g_strchomp(text_clean(text->str));
}

static bool is_changed(enum verdict verdict)
{
    return verdict == SOURCE_NEWER || verdict == SOURCE_DIFFERENT;
}

char *sources_text(struct sources *sources, uint32_t id, uint32_t line)
{
    struct source_file *file = &sources->files.items[id];
    file->verdict = file->verdict ?: read_file(sources, file);
    if (line - 1 >= file->lines.count ||
        (is_changed(file->verdict) && !sources->options->shows_changed))
        return NULL;
    return decode(file->lines.items[line - 1]);
}

const char *sources_doubt(const struct sources *sources, uint32_t file)
{
    return findings[sources->files.items[file].verdict];
}

// NULL if no file has the verdict.
static char *list_files(const struct sources *sources, enum verdict verdict)
{
    g_autoptr(GString) list = g_string_new(NULL);
    size_t count = 0;
    VEC_FOREACH(file, &sources->files)
        if (file->verdict == verdict && ++count <= FILES_NAMED_MAX)
            g_string_append_printf(list, "%s%s", count > 1 ? ", " : "", file->path);
    if (count > FILES_NAMED_MAX)
        g_string_append_printf(list, " and %zu more", count - FILES_NAMED_MAX);
    return count ? g_strdup(list->str) : NULL;
}

GStrv sources_doubts(const struct sources *sources)
{
    const char *consequence = sources->options->shows_changed
                                  ? "; its text may not fit the lines"
                                  : "; its text is left out, unless you give --stale-source";
    GPtrArray *doubts = g_ptr_array_new();
    for (enum verdict verdict = SOURCE_UNCHECKED; verdict < VERDICT_COUNT; verdict++) {
        g_autofree char *files = list_files(sources, verdict);
        const char *remedy = is_changed(verdict)         ? consequence
                             : verdict == SOURCE_MISSING ? "; --source-dir says where to look"
                                                         : "";
        if (files)
            g_ptr_array_add(doubts, g_strdup_printf("%s: %s%s", findings[verdict], files, remedy));
    }
    g_ptr_array_add(doubts, NULL);
    return (GStrv)g_ptr_array_free(doubts, false);
}
