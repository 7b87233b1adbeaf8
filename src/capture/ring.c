// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/ring.h"

#include "capture/access.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    RING_SIZE_MIN = 128 << 10 // a sample takes 64 KiB, whatever was copied
};

size_t ring_size_within(size_t bytes)
{
    return (size_t)1 << (g_bit_storage(MAX(bytes, (size_t)getpagesize())) - 1);
}

struct error *ring_open(int cpu, size_t size, bool is_urgent, struct ring *ring)
{
    struct perf_event_attr attr = access_dummy();
    // Waking costs the sampled program time. The other three quarters cover our delay.
    attr.watermark = true;
    attr.wakeup_watermark = is_urgent ? 1 : size / 4;
    int fd = access_open(&attr, 0, cpu, -1);
    if (fd < 0)
        return error_wrap(access_explain(&attr, 0, errno), "cannot create a ring buffer");
    void *map = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED) {
        struct error *error =
            error_new("cannot lock %zu KiB for a ring buffer; raise 'ulimit -l' or "
                      "kernel.perf_event_mlock_kb, or stop this user's other recordings",
                      size >> 10);
        error->errnum = errno;
        close(fd);
        return error;
    }
    *ring = (struct ring){.fd = fd, .cpu = cpu, .control = map, .size = size};
    return NULL;
}

static bool lacks_memory(const struct error *error)
{
    return error && (error->errnum == EPERM || error->errnum == ENOMEM);
}

struct error *ring_open_up_to(int cpu, size_t size, bool is_urgent, struct ring *ring)
{
    for (;; size /= 2) {
        struct error *error = ring_open(cpu, size, is_urgent, ring);
        if (!lacks_memory(error) || size <= (size_t)getpagesize())
            return error;
        error_free(error);
    }
}

void ring_close(struct ring *ring)
{
    if (ring->control) {
        munmap(ring->control, getpagesize() + ring->size);
        close(ring->fd);
    }
    ring->control = NULL;
}

struct error *ring_attach(const struct ring *ring, int event_fd)
{
    if (ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
        return error_from_errno(errno, "cannot connect an event to its ring buffer");
    return NULL;
}

bool ring_record_at(const struct ring *ring, uint64_t position, uint64_t end, uint8_t *scratch,
                    struct record *record)
{
    // Overwritten records can lead to such a place, where a header might cross the ring's end.
    if (position % sizeof(struct perf_event_header))
        return false;
    const uint8_t *data = (const uint8_t *)ring->control + getpagesize();
    size_t offset = position & (ring->size - 1), before_end = ring->size - offset;
    const struct perf_event_header *header = (const void *)(data + offset);
    size_t size = MIN(header->size, end - position);
    struct cursor cursor = cursor_over(header, size);
    if (size > before_end) {
        memcpy(mempcpy(scratch, header, before_end), data, size - before_end);
        cursor = cursor_over(scratch, size);
    }
    return record_parse(&cursor, NULL, record);
}

size_t ring_drain(const struct ring *ring, uint8_t *scratch,
                  void (*take)(void *context, const struct ring *ring, struct record *record),
                  void *context)
{
    uint64_t head = ring_head(ring), start = ring->control->data_tail;
    for (uint64_t tail = start; tail != head;) {
        struct record record;
        if (ring_record_at(ring, tail, head, scratch, &record)) {
            tail += record.size;
            take(context, ring, &record);
        } else {
            tail = head;
        }
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
    return head - start;
}

size_t ring_backlog(const struct ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    return ring_head(ring) - tail;
}

bool ring_discard(const struct ring *ring)
{
    uint64_t head = ring_head(ring);
    return __atomic_exchange_n(&ring->control->data_tail, head, __ATOMIC_RELEASE) != head;
}

void rings_close(ring_list *rings)
{
    VEC_FOREACH(ring, rings)
        ring_close(ring);
    vec_free(rings);
}

// Being root, or having CAP_IPC_LOCK, says nothing in a container. But with a limit of 0, the
// kernel refuses even an empty mlock() to those whom limits bind.
static bool is_exempt_from(struct rlimit limit)
{
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, limit.rlim_max});
    bool is_exempt = syscall(SYS_mlock, NULL, 0) == 0;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    return is_exempt;
}

size_t ring_lockable_bytes(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
        is_exempt_from(limit))
        return SIZE_MAX;
    return limit.rlim_cur +
           sysfs_kernel_setting("perf_event_mlock_kb", 516) * 1024 * sysconf(_SC_NPROCESSORS_ONLN);
}

// Sizes are powers of two, so a budget is used best by rings of two sizes.
static struct error *open_within(const number_list *cpus, size_t budget, ring_list *rings)
{
    VEC_FOREACH(cpu, cpus) {
        size_t share = budget / (cpus->count - rings->count);
        size_t size = ring_size_within(MAX(share, RING_SIZE_MIN));
        struct ring ring;
        TRY(ring_open(*cpu, size, false, &ring));
        vec_push(rings, ring);
        budget -= MIN(size, budget);
    }
    return NULL;
}

struct error *rings_open(const number_list *cpus, size_t wanted, size_t taken, ring_list *rings)
{
    size_t lockable = ring_lockable_bytes();
    lockable -= MIN(lockable, taken + cpus->count * getpagesize());
    // The user's other recordings lower the limit: trying tells.
    for (size_t budget = MIN(wanted * cpus->count, lockable);; budget /= 2) {
        struct error *error = open_within(cpus, budget, rings);
        bool may_shrink = budget > RING_SIZE_MIN * cpus->count;
        if (!lacks_memory(error) || !may_shrink)
            return error;
        error_free(error);
        rings_close(rings);
    }
}
