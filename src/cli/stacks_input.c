// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/stacks_input.h"

#include "base/diag.h"
#include "profile/folded.h"
#include "views/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    MAGIC_SIZE = 8
};

// Reads the first bytes and leaves them there, even in a pipe.
static ssize_t peek(int fd, bool is_pipe, char bytes[MAGIC_SIZE])
{
    if (!is_pipe)
        return pread(fd, bytes, MAGIC_SIZE, 0);
    int ends[2];
    if (pipe(ends) != 0)
        return -1;
    OWNED_FD read_end = ends[0];
    OWNED_FD write_end = ends[1];
    ssize_t size = tee(fd, write_end, MAGIC_SIZE, 0);
    return size > 0 ? read(read_end, bytes, size) : size;
}

// What cannot be read counts as a recording, whose reader explains such faults.
static bool is_recording(int fd, bool is_pipe)
{
    static const char *const magics[] = {"PERFILE2", "2ELIFREP", "PERFFILE", "ELIFFREP"};
    char bytes[MAGIC_SIZE];
    ssize_t size = peek(fd, is_pipe, bytes);
    for (size_t i = 0; i < G_N_ELEMENTS(magics); i++)
        if (size <= 0 || memcmp(bytes, magics[i], size) == 0)
            return true;
    return false;
}

static struct error *load_folded(int fd, const struct load_options *options,
                                 struct profile **result)
{
    const struct sample_filter *filter = &options->selection.filter;
    if (options->selection.event || options->selection.weigh_samples || filter->pids.count ||
        filter->tids.count || filter->comms.count || filter->start_time || filter->end_time)
        return error_usage("folded text has no events, threads or times to choose from; "
                           "--focus picks stacks by name");
    if (options->selection.data.count || options->selection.levels.count ||
        options->selection.weigh_latency)
        return error_usage(
            "folded text has no data, levels or latencies; choose them when you fold");
    g_autoptr(GString) text = g_string_new(NULL);
    char block[BUFSIZ];
    for (ssize_t size; (size = read(fd, block, sizeof block)) != 0;) {
        if (size < 0)
            return error_from_errno(errno, "cannot read it");
        g_string_append_len(text, block, size);
    }
    TRY(folded_parse(text->str, text->len, options, result));
    if (!(*result)->buckets.count && (*result)->recorded.samples)
        diag_warn("--focus kept none of the %s stacks",
                  format_count((*result)->recorded.samples).text);
    return NULL;
}

struct error *stacks_input_load(const struct reading *reading, struct profile **result,
                                uint32_t *event)
{
    const char *path = reading->input;
    bool is_standard_input = g_str_equal(path, "-");
    OWNED_FD fd = is_standard_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool is_pipe = fd >= 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
    if (fd >= 0 && !is_recording(fd, is_pipe)) {
        *event = 0;
        return error_wrap(load_folded(fd, &reading->load, result), "%s",
                          is_standard_input ? "standard input" : path);
    }

    // A named pipe cannot be opened a second time once its writer has gone.
    struct reading opened = *reading;
    if (is_pipe && dup2(fd, STDIN_FILENO) >= 0)
        opened.input = "-";
    return reading_load(&opened, result, event);
}
