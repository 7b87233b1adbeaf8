// SPDX-License-Identifier: GPL-3.0-or-later
// For LD_PRELOAD: makes perf_event_open() refuse what the driver of some processor would refuse,
// and opens page-faults in the place of each hardware event that it accepts. tests/stand_in.py
// describes the processor, in the environment and in a made-up sysfs.
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FDS_MAX = 4096,
    BIG = PERF_TYPE_RAW, // the types of the PMUs
    LITTLE = 10,
    IBS_OP = 11,
    ARM_BIG = 12,
    MEM_LOADS = 0x1cd,
    MEM_LOADS_AUX = 0x8203,
};

struct event {
    struct perf_event_attr attr; // as it was asked for
    uint32_t pmu;                // 0 for a software event
    int pid, cpu, leader;
    uint64_t id;
};

static struct event events[FDS_MAX]; // by descriptor

// A number from the environment, or -1.
static int setting(const char *name)
{
    const char *text = getenv(name);
    return text ? atoi(text) : -1;
}

static bool has_trait(const char *trait)
{
    return strstr(getenv("STAND_IN_TRAITS") ?: "", trait) != NULL;
}

static bool is_open(int fd)
{
    uint64_t id;
    return fd >= 0 && fd < FDS_MAX && events[fd].id && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0 &&
           id == events[fd].id;
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_cycles(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool has_code(const struct event *event, uint16_t code)
{
    return !is_generic(&event->attr) && event->pmu == BIG && (uint16_t)event->attr.config == code;
}

// The hardware events that the group has so far, or those of them with this code.
static int count_group(const struct event *event, uint16_t code)
{
    int count = 0;
    for (int fd = 0; event->leader >= 0 && fd < FDS_MAX; fd++) {
        count += events[fd].pmu && events[fd].leader == event->leader && is_open(fd) &&
                 (!code || has_code(&events[fd], code));
    }
    return count;
}

static bool group_has_pmu(const struct event *event, bool same)
{
    for (int fd = 0; event->leader >= 0 && fd < FDS_MAX; fd++) {
        if (events[fd].pmu && events[fd].leader == event->leader && is_open(fd) &&
            (events[fd].pmu == event->pmu) == same)
            return true;
    }
    return false;
}

static int check_ibs(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    uint64_t known_bits = 1 << 19 | has_trait("l3missonly") << 16;
    bool filters = has_trait("swfilt") && attr->config2 & 1;
    bool excludes_mode = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    bool has_period = attr->freq || (attr->sample_period >= 0x90 && attr->sample_period % 16 == 0);
    if ((attr->type == IBS_OP && attr->config & ~known_bits) || (excludes_mode && !filters) ||
        attr->exclude_idle || attr->exclude_host || attr->exclude_guest || !has_period ||
        group_has_pmu(event, true) || (has_trait("ibs-per-cpu") && event->pid != -1))
        return EINVAL;
    return 0;
}

static int check_amd(struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (event->pmu == BIG && attr->precise_ip) {
        if (attr->precise_ip > 2)
            return EOPNOTSUPP;
        if (!is_cycles(attr) && !has_code(event, 0x76) && !has_code(event, 0xc1))
            return ENOENT;
        event->pmu = IBS_OP;
    }
    return event->pmu == IBS_OP ? check_ibs(event) : event->pmu == BIG ? 0 : ENOENT;
}

static int check_intel(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    const uint32_t l1_load_misses = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
    if (event->pmu != BIG && (event->pmu != LITTLE || !has_trait("hybrid")))
        return ENOENT;
    if (event->pmu == LITTLE && attr->type == PERF_TYPE_HW_CACHE &&
        (uint32_t)attr->config == l1_load_misses)
        return ENOENT;
    if (attr->precise_ip && has_trait("no-pebs"))
        return EOPNOTSUPP;
    if (attr->precise_ip && !attr->sample_period)
        return EINVAL;
    if (!has_code(event, MEM_LOADS) || !has_trait("aux"))
        return 0;
    if (attr->sample_type & PERF_SAMPLE_DATA_SRC && !count_group(event, MEM_LOADS_AUX))
        return ENODATA;
    // The highest level is only for counter 0, which this event cannot use.
    return attr->precise_ip == 3 ? EINVAL : 0;
}

static int check_arm(struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (is_generic(attr) && attr->config >> 32 && has_trait("no-extended-type"))
        return ENOENT;
    // Each PMU is asked in turn about an event that names none.
    if (event->pmu == PERF_TYPE_RAW)
        event->pmu = event->cpu >= 0 && event->cpu == setting("STAND_IN_LITTLE") ? LITTLE : ARM_BIG;
    if (event->pmu != ARM_BIG && event->pmu != LITTLE)
        return ENOENT;
    if (!has_trait("apple"))
        return attr->exclude_idle ? EOPNOTSUPP : 0;
    if (is_generic(attr) &&
        (attr->type != PERF_TYPE_HARDWARE || (uint32_t)attr->config > PERF_COUNT_HW_INSTRUCTIONS))
        return ENOENT;
    return attr->exclude_guest ? 0 : EOPNOTSUPP;
}

// Returns 0 or an errno.
static int check(struct event *event)
{
    int errnum = has_trait("amd")     ? check_amd(event)
                 : has_trait("intel") ? check_intel(event)
                                      : check_arm(event);
    if (errnum)
        return errnum;
    if (event->cpu >= 0 && (event->pmu == LITTLE) != (event->cpu == setting("STAND_IN_LITTLE")))
        return ENOENT;
    bool is_full = count_group(event, 0) >= setting("STAND_IN_COUNTERS");
    return is_full || group_has_pmu(event, false) ? EINVAL : 0;
}

static long open_event(const struct perf_event_attr *asked, int pid, int cpu, int leader,
                       long flags, long (*real)(long, ...))
{
    struct event event = {.attr = *asked, .pid = pid, .cpu = cpu, .leader = leader};
    struct perf_event_attr attr = *asked;
    if (attr.type != PERF_TYPE_SOFTWARE && attr.type != PERF_TYPE_TRACEPOINT &&
        attr.type != PERF_TYPE_BREAKPOINT) {
        event.pmu = is_generic(&attr) ? attr.config >> 32 ?: PERF_TYPE_RAW : attr.type;
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    }
    int errnum = event.pmu ? check(&event) : 0;
    // The kernel checks permissions before it asks a driver.
    int fd = real(SYS_perf_event_open, &attr, pid, cpu, leader, flags);
    if (fd >= 0 && errnum) {
        close(fd);
        errno = errnum;
        return -1;
    }
    if (fd >= 0 && fd < FDS_MAX) {
        ioctl(fd, PERF_EVENT_IOC_ID, &event.id);
        event.leader = leader < 0 ? fd : leader;
        events[fd] = event;
    }
    return fd;
}

long syscall(long sysno, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno == SYS_perf_event_open)
        return open_event((void *)words[0], words[1], words[2], words[3], words[4], real);
    return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

// Those that want a counter of the same core, with the NMI watchdog.
static int count_rivals(const struct event *event)
{
    int count = 1;
    for (int fd = 0; fd < FDS_MAX; fd++) {
        const struct event *other = &events[fd];
        count += other->pmu == event->pmu && other->pid == event->pid && other->cpu == event->cpu &&
                 is_open(fd);
    }
    return count + (has_trait("crowded") ? setting("STAND_IN_COUNTERS") : 0);
}

// Where counters are short, a reading has the share of the time and the count that turns would
// give.
ssize_t read(int fd, void *buf, size_t nbytes)
{
    ssize_t result = syscall(SYS_read, fd, buf, nbytes);
    if (result <= 0 || !is_open(fd) || !events[fd].pmu ||
        events[fd].attr.read_format & PERF_FORMAT_GROUP)
        return result;
    int rivals = count_rivals(&events[fd]), counters = setting("STAND_IN_COUNTERS");
    uint64_t *words = buf;
    if (rivals > counters) {
        words[0] = words[0] * counters / rivals;
        if (events[fd].attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
            words[2] = words[2] * counters / rivals;
    }
    return result;
}
