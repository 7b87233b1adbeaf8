// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/access.h"

#include "base/descriptors.h"
#include "events/pmu.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

struct perf_event_attr access_counting(const struct perf_event_attr *event)
{
    return (struct perf_event_attr){
        .type = event->type,
        .config = event->config,
        .config1 = event->config1,
        .config2 = event->config2,
        .bp_type = event->bp_type,
        .exclude_user = event->exclude_user,
        .exclude_kernel = event->exclude_kernel,
        .exclude_hv = event->exclude_hv,
        .exclude_idle = event->exclude_idle,
        .exclude_host = event->exclude_host,
        .exclude_guest = event->exclude_guest,
        .disabled = true,
    };
}

void access_set_clock(struct perf_event_attr *attr)
{
    attr->size = sizeof *attr;
    attr->use_clockid = true;
    attr->clockid = CAPTURE_CLOCK;
}

int access_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd)
{
    struct perf_event_attr timed = *attr;
    access_set_clock(&timed);
    int fd = syscall(SYS_perf_event_open, &timed, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || descriptor_is_spare(fd))
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

int access_try(const struct perf_event_attr *attr)
{
    OWNED_FD fd = access_open(attr, 0, -1, -1);
    return fd < 0 ? errno : 0;
}

struct perf_event_attr access_dummy(void)
{
    return access_counting(&(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                     .config = PERF_COUNT_SW_DUMMY,
                                                     .exclude_kernel = true,
                                                     .exclude_hv = true});
}

// 0 stands for any PMU.
static bool counts_cycles(uint64_t pmu_type)
{
    struct perf_event_attr cycles = access_dummy();
    cycles.type = PERF_TYPE_HARDWARE;
    cycles.config = PERF_COUNT_HW_CPU_CYCLES | pmu_type << PERF_PMU_TYPE_SHIFT;
    cycles.exclude_guest = true; // Apple's PMU insists
    return access_try(&cycles) == 0;
}

static bool names_generic_pmu(void)
{
    g_auto(GStrv) cores = pmu_cores();
    return g_strv_length(cores) < 2 || counts_cycles(pmu_type(*cores)) || !counts_cycles(0);
}

struct error *access_probe(struct access *access)
{
    const struct perf_event_attr plain = access_dummy();
    int errnum = access_try(&plain);
    if (errnum)
        return error_wrap(access_explain(&plain, 0, errnum), "cannot open any event");

    struct perf_event_attr kernel = plain, build_ids = plain, lost = plain, group_read = plain;
    struct perf_event_attr weights = plain;
    weights.sample_type = PERF_SAMPLE_WEIGHT_STRUCT;
    kernel.exclude_kernel = false;
    build_ids.build_id = true;
    lost.read_format = PERF_FORMAT_LOST;
    group_read.inherit = true;
    group_read.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    *access = (struct access){.sees_kernel = access_try(&kernel) == 0,
                              .has_build_ids = access_try(&build_ids) == 0,
                              .has_weight_struct = access_try(&weights) == 0,
                              .counts_lost = access_try(&lost) == 0,
                              .inherits_group_read = access_try(&group_read) == 0,
                              .names_generic_pmu = names_generic_pmu()};
    return NULL;
}

static int64_t paranoid_level(void)
{
    return sysfs_kernel_setting("perf_event_paranoid", 2);
}

// Above 2, the kernels of Debian and Ubuntu refuse all events to whoever lacks CAP_SYS_ADMIN.
// Others make no difference there.
static bool refuses_everything(void)
{
    struct perf_event_attr plain = access_dummy();
    return paranoid_level() > 2 && access_try(&plain) == EACCES;
}

// Beyond opening the events, it takes CAP_SYSLOG to name the kernel's code, and CAP_SYS_PTRACE to
// see what other users' processes have mapped.
static char *remedy_for_level(int needed)
{
    static const char *const capabilities[] = {"CAP_PERFMON, CAP_SYSLOG and CAP_SYS_PTRACE",
                                               "CAP_PERFMON and CAP_SYSLOG", "CAP_SYS_ADMIN"};
    return g_strdup_printf("kernel.perf_event_paranoid at %d or less (it is %" PRId64 "), or %s",
                           needed, paranoid_level(), capabilities[needed]);
}

char *access_kernel_remedy(void)
{
    return remedy_for_level(1);
}

static struct error *explain_denial(const struct perf_event_attr *attr, int pid)
{
    int needed = refuses_everything() ? 2 : pid == -1 ? 0 : attr->exclude_kernel ? -1 : 1;
    if (needed >= 0 && paranoid_level() > needed) {
        static const char *const wishes[] = {"recording whole CPUs", "kernel access", "profiling"};
        g_autofree char *remedy = remedy_for_level(needed);
        return error_new("%s needs %s; %s 'sysctl kernel.perf_event_paranoid=%d'", wishes[needed],
                         remedy,
                         geteuid() == 0 ? "give this container that, or on its host run"
                                        : "use sudo, or have root run",
                         needed);
    }
    if (pid > 0)
        return error_new("thread %d belongs to another user, or is protected; run as that user or "
                         "as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
                         pid);
    return error_new("permission denied by a seccomp filter or a security module; a container "
                     "needs CAP_PERFMON, or CAP_SYS_ADMIN where kernel.perf_event_paranoid is "
                     "above 2");
}

static struct error *explain_unsupported(const struct perf_event_attr *attr, int errnum)
{
    struct perf_event_attr counting = access_counting(attr);
    struct perf_event_attr sampling = counting;
    sampling.sample_period = 1000000;
    bool counts = access_try(&counting) == 0;
    if (counts && access_try(&sampling) != 0)
        return error_new("it can be counted but not sampled; read it with another event, as in "
                         "-e '{cpu-clock,EVENT}:S'");
    if (counts)
        return error_new("the kernel refuses it with these modifiers, period or group (%s); try "
                         "it alone",
                         g_strerror(errnum));
    if (event_needs_pmu(attr) && attr->type < PERF_TYPE_MAX && !counts_cycles(0))
        return error_new("this machine has no hardware counters (PMU), as is usual in a virtual "
                         "machine; -e cpu-clock shows where time goes, and -e page-faults who "
                         "touches new memory");
    return error_new("this CPU or kernel does not support it (%s); 'unspool events' lists what "
                     "works",
                     errnum == ENOENT ? "no such event" : g_strerror(errnum));
}

struct error *access_explain(const struct perf_event_attr *attr, int pid, int errnum)
{
    switch (errnum) {
    case EACCES:
    case EPERM:
        return explain_denial(attr, pid);
    case ENOENT:
    case ENODEV:
    case EINVAL:
    case EOPNOTSUPP:
        return explain_unsupported(attr, errnum);
    case ENOSYS:
        return error_new("this kernel or sandbox has no perf_event_open; it takes a kernel with "
                         "CONFIG_PERF_EVENTS");
    case EMFILE:
        return error_new("too many open files: each event takes one for each thread and CPU; "
                         "raise 'ulimit -n'");
    case EBUSY:
    case ENOSPC:
        return error_new("its counters are all in use; stop other profilers, or name fewer events");
    default:
        return error_from_errno(errnum, "perf_event_open");
    }
}
