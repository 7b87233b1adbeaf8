// SPDX-License-Identifier: GPL-3.0-or-later
// bin/unspool of the portable folder, linked statically. It runs the real program under the
// folder's own dynamic loader. The libraries' place is an argument, and not a variable, so that a
// profiled command inherits nothing; a shell script here would change its environment too.
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *path_in(const char *folder, const char *name)
{
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0)
        abort();
    return path;
}

int main(int argc, char **argv)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        fprintf(stderr, "unspool: cannot find its own folder: %s; is /proc mounted?\n",
                strerror(errno));
        return EXIT_FAILURE;
    }
    const char *folder = dirname(dirname(self));
    // A process is named after the file that it was started from, so the loader has our name.
    char *start[] = {path_in(folder, "lib/unspool"), "--inhibit-cache", "--library-path",
                     "$ORIGIN/../lib", path_in(folder, "libexec/unspool")};
    char **command = calloc(sizeof start / sizeof *start + argc + 1, sizeof *command);
    if (!command)
        abort();
    memcpy(mempcpy(command, start, sizeof start), argv + 1, argc * sizeof *argv);
    execv(command[0], command);
    fprintf(stderr,
            "unspool: cannot run %s: %s; keep the folder together, and link to bin/unspool\n",
            command[0], strerror(errno));
    return EXIT_FAILURE;
}
