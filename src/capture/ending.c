// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/ending.h"

#include "capture/access.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

enum {
    MILLISECOND = 1000000,
    // An interrupted command gets this long to end, since a thread's count comes with its exit.
    GRACE = 1000 * MILLISECOND,
};

struct error *ending_catch_signals(struct ending *ending)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { // as under nohup
        sigaddset(&signals, SIGHUP);
        signal(SIGHUP, SIG_DFL);
    }
    signal(SIGCHLD, SIG_DFL);
    // A write that fails must become a message.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    ending->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return ending->signal_fd < 0 ? error_from_errno(errno, "cannot catch signals") : NULL;
}

void ending_limit(struct ending *ending, uint64_t nanoseconds_from_now)
{
    uint64_t wanted = capture_clock_now() + nanoseconds_from_now, deadline = ending->deadline;
    while ((!deadline || wanted < deadline) &&
           !atomic_compare_exchange_weak(&ending->deadline, &deadline, wanted)) {
    }
}

static void take_signals(struct ending *ending)
{
    struct signalfd_siginfo caught;
    while (read(ending->signal_fd, &caught, sizeof caught) == sizeof caught) {
        if (caught.ssi_signo == SIGCHLD) {
            if (ending->child.pid && child_reap(&ending->child))
                ending_limit(ending, 0);
            continue;
        }
        // The terminal's signals reach the command by themselves.
        bool is_ours_alone = caught.ssi_code != SI_KERNEL;
        if (ending->child.pid && is_ours_alone && (pid_t)caught.ssi_pid != ending->child.pid)
            kill(ending->child.pid, caught.ssi_signo);
        ending_limit(ending, ending->child.pid ? GRACE : 0);
    }
}

bool ending_is_due(struct ending *ending)
{
    take_signals(ending);
    return ending_timeout(ending, 1) == 0;
}

int ending_timeout(const struct ending *ending, int longest)
{
    uint64_t now = capture_clock_now(), deadline = ending->deadline ?: UINT64_MAX;
    return deadline <= now ? 0 : MIN((deadline - now) / MILLISECOND + 1, (uint64_t)longest);
}

int ending_await_command(struct ending *ending)
{
    while (!child_reap(&ending->child)) {
        poll(&(struct pollfd){.fd = ending->signal_fd, .events = POLLIN}, 1, -1);
        take_signals(ending);
    }
    return ending->child.exit_status;
}

void ending_clear(struct ending *ending)
{
    child_dismiss(&ending->child);
    if (ending->signal_fd >= 0)
        close(ending->signal_fd);
}
