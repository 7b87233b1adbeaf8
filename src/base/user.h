// SPDX-License-Identifier: GPL-3.0-or-later
// Root at work for an ordinary user. What it writes for that user, it writes with that user's
// rights, so that no link or rename of theirs can lead it where they could not go themselves.
//
// A user is a uid. 0 stands for ourselves, whoever we are, and is all that is returned unless we
// are root.
#pragma once

#include "base/guard.h"

#include <stdbool.h>
#include <sys/types.h>

// Who ran us through sudo.
uid_t user_behind_sudo(void);
// Who could change where an absolute path leads: the owner of the first part that is not root's.
uid_t user_in_control_of(const char *path);
// By the password database, or NULL.
char *user_home(uid_t user);
// False if the kernel would not let us take on the user's rights.
bool user_can_be_acted_as(uid_t user);

struct own_rights {
    bool are_set_aside, was_dumpable;
    gid_t group, *groups;
    int group_count;
};

// These affect the calling thread alone. The user must be one that can be acted as.
struct own_rights user_act_as(uid_t user);
void user_resume(struct own_rights *rights);
#define AS_USER_FOR_SCOPE(user) \
    __attribute__((unused)) CLEANUP(user_resume) struct own_rights own_rights_ = user_act_as(user)
