// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/probe.h"

#include <errno.h>
#include <sys/uio.h>

size_t probe_read(const struct probe *probe, uint64_t address, void *bytes, size_t size)
{
    if (*probe->is_refused)
        return 0;
    struct iovec to = {bytes, size}, from = {(void *)(uintptr_t)address, size};
    ssize_t copied = process_vm_readv(probe->task->tid, &to, 1, &from, 1, 0);
    if (copied < 0 && errno == ESRCH && probe->task->tid != probe->task->pid)
        copied = process_vm_readv(probe->task->pid, &to, 1, &from, 1, 0);
    *probe->is_refused = copied < 0 && errno == EPERM;
    return MAX(copied, 0);
}
