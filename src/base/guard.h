// SPDX-License-Identifier: GPL-3.0-or-later
// Cleanup at the end of a scope: `OWNED(reader) *reader = NULL;` calls reader_free() if it is set.
#pragma once

#include <pthread.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

#define DEFINE_OWNED(name)                                 \
    static inline void name##_cleanup(struct name **owner) \
    {                                                      \
        if (*owner)                                        \
            name##_free(*owner);                           \
    }
#define OWNED(name) CLEANUP(name##_cleanup) struct name

static inline void fd_cleanup(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
#define OWNED_FD CLEANUP(fd_cleanup) int

static inline int fd_steal(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

static inline void mutex_cleanup(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}
#define LOCK_FOR_SCOPE(mutex)                                               \
    __attribute__((unused)) CLEANUP(mutex_cleanup) pthread_mutex_t *held_ = \
        (pthread_mutex_lock(mutex), (mutex))
