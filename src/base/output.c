// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/output.h"

#include "base/user.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LINKS_MAX = 40 // as in the kernel
};

// Where the links lead, be there a file or not. If that is one of our descriptors, as with
// /dev/stdout, sets `*own_fd`, which is otherwise -1.
static char *follow_links(const char *path, int *own_fd)
{
    g_autofree char *descriptors = realpath("/proc/self/fd", NULL);
    char *place = g_strdup(path);
    *own_fd = -1;
    for (int i = 0; i < LINKS_MAX && *own_fd < 0; i++) {
        g_autofree char *target = g_file_read_link(place, NULL);
        if (!target)
            break;
        g_autofree char *link = place;
        g_autofree char *folder = g_path_get_dirname(link);
        g_autofree char *real_folder = realpath(folder, NULL);
        if (descriptors && g_strcmp0(real_folder, descriptors) == 0)
            *own_fd = g_ascii_strtoll(basename(link), NULL, 10);
        place = g_build_filename(g_path_is_absolute(target) ? "" : folder, target, NULL);
    }
    return place;
}

bool output_is_standard(const char *path)
{
    int own_fd = STDOUT_FILENO;
    if (path && !g_str_equal(path, "-"))
        g_free(follow_links(path, &own_fd));
    return own_fd == STDOUT_FILENO;
}

static int create_temporary(struct output *output, mode_t mode, uid_t user)
{
    AS_USER_FOR_SCOPE(user);
    g_autofree char *temporary = g_strconcat(output->path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC, mode);
    if (fd >= 0)
        output->temporary = g_steal_pointer(&temporary);
    return fd;
}

// In a sticky folder such as /tmp, a user may create a file but not replace another's.
static bool may_replace(const char *path, uid_t user)
{
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat folder, file;
    return stat(directory, &folder) == 0 && stat(path, &file) == 0 &&
           (!(folder.st_mode & S_ISVTX) || folder.st_uid == user || file.st_uid == user);
}

static int open_descriptor(struct output *output, const char *path, mode_t mode)
{
    int own_fd;
    g_autofree char *target = follow_links(path, &own_fd);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return -1;
    if (own_fd >= 0 || (exists && !S_ISREG(status.st_mode))) {
        output->path = g_strdup(path);
        return own_fd >= 0 ? fcntl(own_fd, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
    }
    // A symbolic link stays one, and a private file stays private.
    output->path = g_steal_pointer(&target);
    if (exists)
        mode &= status.st_mode;
    uid_t sudoer = user_behind_sudo();
    int fd = sudoer && (!exists || may_replace(output->path, sudoer))
                 ? create_temporary(output, mode, sudoer)
                 : -1;
    return fd >= 0 ? fd : create_temporary(output, mode, 0);
}

struct error *output_open(const char *path, mode_t mode, struct output **result)
{
    OWNED(output) *output = g_new0(struct output, 1);
    if (output_is_standard(path)) {
        output->stream = stdout;
    } else {
        int fd = open_descriptor(output, path, mode);
        if (fd < 0 || !(output->stream = fdopen(fd, "w")))
            return error_from_errno(errno, "cannot create %s", *path ? path : "''");
    }
    *result = g_steal_pointer(&output);
    return NULL;
}

struct error *output_open_private(const char *path, uid_t user, struct output **result)
{
    OWNED(output) *output = g_new(struct output, 1);
    *output = (struct output){.path = g_strdup(path), .user = user};
    int fd = create_temporary(output, 0600, user);
    if (fd < 0 || !(output->stream = fdopen(fd, "w")))
        return error_from_errno(errno, "cannot create %s", path);
    *result = g_steal_pointer(&output);
    return NULL;
}

struct error *output_commit(struct output *output)
{
    AS_USER_FOR_SCOPE(output->user);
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
    if (output->temporary) {
        AS_USER_FOR_SCOPE(output->user);
        unlink(output->temporary);
    }
    g_free(output->temporary);
    g_free(output->path);
    g_free(output);
}
