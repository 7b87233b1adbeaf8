// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/child.h"

#include <errno.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum order {
    ORDER_REPLACE = 'r', // answered with a pid, or with an errno below zero
    ORDER_EXEC = 'x',    // answered with an errno, unless it succeeds
};

G_GNUC_NORETURN static void await_orders(char **command, bool keep_stdout_clear, int socket)
{
    int answer = 0;
    for (char order; !answer && read(socket, &order, 1) == 1;) {
        if (order == ORDER_REPLACE) {
            pid_t pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
            answer = pid < 0 ? -errno : pid;
        } else {
            if (keep_stdout_clear)
                dup2(STDERR_FILENO, STDOUT_FILENO);
            execvp(command[0], command);
            answer = errno;
        }
    }
    if (answer)
        (void)!write(socket, &answer, sizeof answer);
    _exit(127);
}

static bool give_order(const struct child *child, char order, int *answer)
{
    return send(child->socket, &order, 1, MSG_NOSIGNAL) == 1 &&
           read(child->socket, answer, sizeof *answer) >= 0;
}

struct error *child_fork(char **command, bool keep_stdout_clear, struct child *child)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return error_from_errno(errno, "cannot start %s", command[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        await_orders(command, keep_stdout_clear, sockets[1]);
    }
    struct error *error = pid < 0 ? error_from_errno(errno, "cannot start %s", command[0]) : NULL;
    close(sockets[1]);
    if (error)
        close(sockets[0]);
    else
        *child = (struct child){.pid = pid, .socket = sockets[0], .program = command[0]};
    return error;
}

struct error *child_replace(struct child *child)
{
    int pid = -ESRCH;
    if (!give_order(child, ORDER_REPLACE, &pid) || pid < 0)
        return error_from_errno(-pid, "cannot start %s", child->program);
    waitpid(child->pid, NULL, 0);
    child->pid = pid;
    return NULL;
}

struct error *child_start(struct child *child)
{
    int errnum = 0;
    // An exec that succeeds closes the other end.
    if (!give_order(child, ORDER_EXEC, &errnum))
        errnum = errno;
    if (errnum == ENOENT)
        return error_new("cannot run %s: no such command; check its name, or give its path",
                         child->program);
    if (errnum == EACCES)
        return error_new("cannot run %s: permission denied; it must be a file that you may execute",
                         child->program);
    if (errnum)
        return error_from_errno(errnum, "cannot run %s", child->program);
    close(child->socket);
    child->is_started = true;
    return NULL;
}

bool child_reap(struct child *child)
{
    if (child->pid && waitpid(child->pid, &child->status, WNOHANG) == child->pid)
        child->pid = 0;
    return !child->pid;
}

void child_dismiss(struct child *child)
{
    if (child->pid && !child->is_started) {
        close(child->socket);
        waitpid(child->pid, NULL, 0);
    }
    child->pid = 0;
}
