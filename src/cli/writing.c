// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/writing.h"

#include "base/diag.h"
#include "cli/reading.h"
#include "views/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

// Where publishing will put the file that has the name now; NULL if there is none to keep.
static char *backup_path(const struct output *output)
{
    struct stat status;
    return output->temporary && stat(output->path, &status) == 0 && status.st_size
               ? g_strconcat(output->path, ".old", NULL)
               : NULL;
}

// The errno with which a rename from or onto `path` would fail, or 0.
static int predict_rename(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) != 0)
        return 0;
    if (S_ISDIR(status.stx_mode))
        return EISDIR;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return EBUSY;
    // This removes no file, but first makes the checks of a sticky folder and an immutable file.
    return rmdir(path) != 0 && errno == EPERM ? EPERM : 0;
}

static struct error *check_publishing(const struct output *output)
{
    g_autofree char *old = backup_path(output);
    int errnum = output->temporary ? predict_rename(output->path) : 0;
    if (errnum)
        return error_from_errno(errnum, "cannot replace %s", output->path);
    errnum = old ? predict_rename(old) : 0;
    return errnum ? error_from_errno(errnum, "cannot keep the previous recording as %s", old)
                  : NULL;
}

struct error *writing_open(const char *path, struct writing *writing)
{
    TRY(output_open(path, 0600, &writing->output));
    struct output *output = writing->output;
    // Publishing closes the stream.
    writing->destination = (struct destination){
        .fd = fcntl(fileno(output->stream), F_DUPFD_CLOEXEC, 0),
        .name = output->stream == stdout ? "standard output" : path,
        .is_pipe = !output->temporary,
    };
    if (writing->destination.fd < 0)
        return error_from_errno(errno, "cannot write %s", writing->destination.name);
    if (isatty(writing->destination.fd))
        return error_usage("a recording is not for a terminal; use a pipe, or -o FILE");
    return check_publishing(output);
}

struct error *writing_spare(const struct writing *writing, const char *input)
{
    g_autofree char *old = backup_path(writing->output);
    struct stat doomed;
    if (old && lstat(old, &doomed) == 0 && input_is_file(input, &doomed))
        return error_usage("keeping %s as %s would destroy the input; remove the first, or give "
                           "-o another name",
                           writing->output->path, old);
    return NULL;
}

struct error *writing_publish(struct writing *writing)
{
    g_autofree char *old = backup_path(writing->output);
    if (old && rename(writing->output->path, old) != 0)
        return error_from_errno(errno, "cannot keep the previous recording as %s", old);
    return output_commit(writing->output);
}

void writing_clear(struct writing *writing)
{
    if (writing->output) {
        fd_cleanup(&writing->destination.fd);
        g_clear_pointer(&writing->output, output_free);
    }
}

void writing_summarize(const struct writing *writing, const struct recorder_summary *summary)
{
    g_autofree char *size = g_format_size(summary->bytes);
    g_autofree char *throttles =
        g_strdup_printf(", throttled %s times", format_count(summary->throttles).text);
    diag_note("wrote %s sample%s to %s (%s): %s incomplete, %s lost%s",
              format_count(summary->samples).text, summary->samples == 1 ? "" : "s",
              writing->destination.name, size, format_count(summary->incomplete).text,
              format_count(summary->lost).text, summary->throttles ? throttles : "");
}
