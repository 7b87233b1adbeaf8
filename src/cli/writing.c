// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/writing.h"

#include "base/diag.h"
#include "views/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct error *writing_open(const char *path, struct writing *writing)
{
    TRY(output_open(path, 0600, &writing->output));
    struct output *output = writing->output;
    // Publishing closes the stream.
    writing->destination = (struct destination){
        .fd = fcntl(fileno(output->stream), F_DUPFD_CLOEXEC, 0),
        .name = output->path ? path : "standard output",
        .is_pipe = !output->temporary,
    };
    if (writing->destination.fd < 0)
        return error_from_errno(errno, "cannot write %s", writing->destination.name);
    if (isatty(writing->destination.fd))
        return error_usage("a recording is not for a terminal; use a pipe, or -o FILE");
    return NULL;
}

struct error *writing_publish(struct writing *writing)
{
    struct output *output = writing->output;
    struct stat status;
    if (output->temporary && stat(output->path, &status) == 0 && status.st_size) {
        g_autofree char *old = g_strconcat(output->path, ".old", NULL);
        if (rename(output->path, old) != 0)
            return error_from_errno(errno, "cannot keep the previous recording as %s", old);
    }
    return output_commit(output);
}

void writing_clear(struct writing *writing)
{
    if (writing->output) {
        fd_cleanup(&writing->destination.fd);
        output_free(writing->output);
    }
}

void writing_summarize(const struct writing *writing, const struct store_summary *summary)
{
    g_autofree char *size = g_format_size(summary->bytes);
    g_autofree char *throttles =
        g_strdup_printf(", throttled %s times", format_count(summary->throttles).text);
    diag_note("wrote %s sample%s to %s (%s): %s incomplete, %s lost%s",
              format_count(summary->samples).text, summary->samples == 1 ? "" : "s",
              writing->destination.name, size, format_count(summary->incomplete).text,
              format_count(summary->lost).text, summary->throttles ? throttles : "");
}
