// SPDX-License-Identifier: GPL-3.0-or-later
// After a line of input, or its end, a second thread works for 100 ms and execs this program again,
// which then works for 200 ms. A third thread has ended by then.
#include "busy.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *stand_by(void *unused)
{
    pthread_setname_np(pthread_self(), "bystander");
    stay_busy(0.05);
    return unused;
}

static void *replace_program(void *path)
{
    stay_busy(0.1);
    execl(path, path, "again", NULL);
    _exit(1);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        stay_busy(0.3); // the thread's clock runs on through an exec
        return 0;
    }
    getchar();
    pthread_t thread;
    pthread_create(&thread, NULL, stand_by, NULL);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, replace_program, argv[0]);
    pthread_join(thread, NULL);
    return 1;
}
