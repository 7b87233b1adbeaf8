// SPDX-License-Identifier: GPL-3.0-or-later
// The C library's functions change the rights of all threads, so these are the bare system calls.
#include "base/user.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    NO_GROUP = 65534
};

struct account {
    struct passwd entry;
    char strings[16 << 10];
};

static const struct passwd *find_account(uid_t user, struct account *account)
{
    struct passwd *found = NULL;
    getpwuid_r(user, &account->entry, account->strings, sizeof account->strings, &found);
    return found;
}

// Leaving 0 takes all capabilities away, and coming back returns them.
static bool set_user(uid_t user)
{
    return syscall(SYS_setresuid, -1, user, -1) == 0;
}

static bool set_groups(gid_t group, int count, const gid_t *groups)
{
    return syscall(SYS_setgroups, count, groups) == 0 && syscall(SYS_setresgid, -1, group, -1) == 0;
}

static bool set_groups_of(uid_t user)
{
    struct account account;
    const struct passwd *entry = find_account(user, &account);
    if (!entry)
        return set_groups(NO_GROUP, 0, NULL);
    int count = 0;
    g_autofree gid_t *groups = NULL;
    while (getgrouplist(entry->pw_name, entry->pw_gid, groups, &count) < 0)
        groups = g_renew(gid_t, groups, count);
    return set_groups(entry->pw_gid, count, groups);
}

static struct own_rights note_own_rights(void)
{
    struct own_rights rights = {.are_set_aside = true,
                                .was_dumpable = prctl(PR_GET_DUMPABLE) == 1,
                                .group = getegid(),
                                .group_count = getgroups(0, NULL)};
    rights.groups = g_new(gid_t, rights.group_count);
    getgroups(rights.group_count, rights.groups);
    return rights;
}

static bool try_acting_as(uid_t user, struct own_rights *rights)
{
    *rights = note_own_rights();
    return set_groups_of(user) && set_user(user);
}

struct own_rights user_act_as(uid_t user)
{
    struct own_rights rights = {0};
    if (user && !try_acting_as(user, &rights))
        g_error("cannot take on the rights of user %u: %s", user, g_strerror(errno));
    return rights;
}

void user_resume(struct own_rights *rights)
{
    int errnum = errno;
    if (rights->are_set_aside && set_user(0))
        set_groups(rights->group, rights->group_count, rights->groups);
    // A change of user clears this, and then a child of ours could be profiled only with privilege.
    if (rights->was_dumpable)
        prctl(PR_SET_DUMPABLE, 1);
    g_free(rights->groups);
    errno = errnum;
}

bool user_can_be_acted_as(uid_t user)
{
    CLEANUP(user_resume) struct own_rights rights = {0};
    return !user || try_acting_as(user, &rights);
}

uid_t user_behind_sudo(void)
{
    guint64 user = 0;
    if (geteuid() == 0)
        g_ascii_string_to_unsigned(g_getenv("SUDO_UID") ?: "", 10, 0, UINT32_MAX - 1, &user, NULL);
    return user_can_be_acted_as(user) ? user : 0;
}

// In a user namespace, files from outside seem to belong to somebody who does not exist there.
// Being root gives no power over those.
static bool exists_here(uid_t user)
{
    G_GNUC_UNUSED CLEANUP(user_resume) struct own_rights rights = note_own_rights();
    return set_user(user) || errno != EINVAL;
}

static uid_t owner_of(const char *path)
{
    struct stat link, target;
    if (lstat(path, &link) != 0)
        return 0;
    uid_t owner = link.st_uid ?: stat(path, &target) == 0 ? target.st_uid : 0;
    return owner && exists_here(owner) ? owner : 0;
}

uid_t user_in_control_of(const char *path)
{
    uid_t owner = 0;
    for (const char *end = path; geteuid() == 0 && !owner && *end;) {
        end = strchrnul(end + 1, '/');
        g_autofree char *part = g_strndup(path, end - path);
        owner = owner_of(part);
    }
    return owner;
}

char *user_home(uid_t user)
{
    struct account account;
    const struct passwd *entry = find_account(user, &account);
    return entry && g_path_is_absolute(entry->pw_dir) ? g_strdup(entry->pw_dir) : NULL;
}
