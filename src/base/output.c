// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

static int open_descriptor(struct output *output, const char *path, mode_t mode)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        output->path = g_strdup(path);
        return open(path, O_WRONLY | O_CLOEXEC);
    }
    // A symbolic link stays one, and a private file stays private.
    char *target = realpath(path, NULL);
    output->path = target ? target : g_strdup(path);
    output->temporary = g_strconcat(output->path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(output->temporary, O_RDWR | O_CLOEXEC,
                            exists ? mode & status.st_mode : mode);
    if (fd < 0)
        g_clear_pointer(&output->temporary, g_free);
    return fd;
}

struct error *output_open(const char *path, mode_t mode, struct output **result)
{
    OWNED(output) *output = g_new0(struct output, 1);
    if (!path || g_str_equal(path, "-")) {
        output->stream = stdout;
    } else {
        int fd = open_descriptor(output, path, mode);
        if (fd < 0 || !(output->stream = fdopen(fd, "w")))
            return error_from_errno(errno, "cannot create %s", path);
    }
    *result = g_steal_pointer(&output);
    return NULL;
}

struct error *output_commit(struct output *output)
{
    bool failed = fflush(output->stream) != 0 || ferror(output->stream);
    if (!failed && output->path)
        failed = fclose(g_steal_pointer(&output->stream)) != 0;
    if (!failed && output->temporary)
        failed = rename(output->temporary, output->path) != 0;
    if (failed)
        return error_from_errno(errno, "cannot write %s", output->path ?: "to standard output");
    g_clear_pointer(&output->temporary, g_free);
    return NULL;
}

void output_free(struct output *output)
{
    if (output->path && output->stream)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    g_free(output->temporary);
    g_free(output->path);
    g_free(output);
}
