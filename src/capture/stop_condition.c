// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/stop_condition.h"

#include "capture/access.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
    MILLISECOND = 1000000,
    // An interrupted command gets this long to end, since a thread's count comes with its exit.
    GRACE = 1000 * MILLISECOND,
};

// These are meant for the command, if for anybody, and reach us because we share its process group
// or its name. They must not cut the recording short.
static void ignore_the_commands_signals(void)
{
    static const int fatal[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM,
                                SIGPROF, SIGIO,   SIGPWR,  SIGSTKFLT};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        signal(fatal[i], SIG_IGN);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        signal(number, SIG_IGN);
}

struct error *stop_condition_catch_signals(struct stop_condition *stop)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGXCPU);
    ignore_the_commands_signals();
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { // as under nohup
        sigaddset(&signals, SIGHUP);
        signal(SIGHUP, SIG_DFL);
    }
    signal(SIGCHLD, SIG_DFL);
    // A write that fails must become a message.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    stop->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return stop->signal_fd < 0 ? error_from_errno(errno, "cannot catch signals") : NULL;
}

void stop_condition_limit(struct stop_condition *stop, uint64_t nanoseconds_from_now)
{
    uint64_t wanted = capture_clock_now() + nanoseconds_from_now, deadline = stop->deadline;
    while ((!deadline || wanted < deadline) &&
           !atomic_compare_exchange_weak(&stop->deadline, &deadline, wanted)) {
    }
}

int stop_condition_interruption(struct stop_condition *stop)
{
    LOCK_FOR_SCOPE(&stop->lock);
    struct signalfd_siginfo caught;
    while (read(stop->signal_fd, &caught, sizeof caught) == sizeof caught) {
        if (caught.ssi_signo == SIGCHLD) {
            if (stop->child.pid && child_reap(&stop->child))
                stop_condition_limit(stop, 0);
            continue;
        }
        // A JVM answers Ctrl-\ with a list of its threads, and runs on.
        if (caught.ssi_signo == SIGQUIT || caught.ssi_signo == SIGXCPU) {
            if (caught.ssi_signo == SIGXCPU || !stop->child.pid)
                stop_condition_limit(stop, 0);
            continue;
        }
        stop->interruption = caught.ssi_signo;
        // The terminal's signals reach the command by themselves. So does one that a process sent
        // to the whole group, but nothing tells that from one for us alone.
        bool is_ours_alone = caught.ssi_code != SI_KERNEL;
        if (stop->child.pid && is_ours_alone && (pid_t)caught.ssi_pid != stop->child.pid)
            kill(stop->child.pid, caught.ssi_signo);
        stop_condition_limit(stop, stop->child.pid ? GRACE : 0);
    }
    return stop->interruption;
}

bool stop_condition_is_due(struct stop_condition *stop)
{
    stop_condition_interruption(stop);
    return stop_condition_timeout(stop, 1) == 0;
}

int stop_condition_timeout(const struct stop_condition *stop, int longest)
{
    uint64_t now = capture_clock_now(), deadline = stop->deadline ?: UINT64_MAX;
    return deadline <= now ? 0 : MIN((deadline - now) / MILLISECOND + 1, (uint64_t)longest);
}

// A shell leaves a loop or a script only if its command died of the interrupt.
int stop_condition_await(struct stop_condition *stop, bool has_failed)
{
    struct child *child = &stop->child;
    while (child->is_started && !child_reap(child)) {
        poll(&(struct pollfd){.fd = stop->signal_fd, .events = POLLIN}, 1, -1);
        stop_condition_interruption(stop);
    }
    int interruption = stop_condition_interruption(stop);
    if (!child->is_started || (has_failed && interruption))
        return -interruption;
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);
    // To die of a crash's signal would look like a crash of our own.
    int fatal = WTERMSIG(child->status);
    return fatal == SIGINT || fatal == SIGTERM || fatal == SIGHUP ? -fatal : 128 + fatal;
}

void stop_condition_clear(struct stop_condition *stop)
{
    child_dismiss(&stop->child);
    if (stop->signal_fd >= 0)
        close(stop->signal_fd);
}
