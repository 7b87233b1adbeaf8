// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/result.h"

#include "base/diag.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

const char *result_extension(const char *path, const char *otherwise)
{
    return strrchr(basename(path), '.') ?: otherwise;
}

static bool holds_recording(const char *path)
{
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    OWNED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    char magic[8];
    return fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, "PERFILE2", sizeof magic) == 0;
}

struct error *result_spare(const char *path, const char *input)
{
    struct stat target;
    if (path && input && stat(path, &target) == 0 && S_ISREG(target.st_mode) &&
        input_is_file(input, &target))
        return error_usage("%s is an input, which -o would replace; give -o another name", path);
    return NULL;
}

struct error *result_open(const struct reading *reading, mode_t mode, struct output **result)
{
    const char *path = reading->output;
    if (holds_recording(path))
        return error_usage("%s is a recording, which -o would replace; name the input with -i",
                           path);
    TRY(result_spare(path, reading->input));
    TRY(result_spare(path, reading->load.pipeline.vmlinux));
    return output_open(path, mode, result);
}

struct error *result_commit(struct output *output, const char *path, const char *viewer)
{
    TRY(output_commit(output));
    if (output->path)
        diag_note("wrote %s; open it with %s", path, viewer);
    return NULL;
}
