// SPDX-License-Identifier: GPL-3.0-or-later
// Stands for a running service. It has a thread called "old" from the start, and says "ready".
// Each line of input starts a thread called "new", and is answered once that has ended.
// The end of input ends the program.
#include "busy.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static SEPARATE void *serve_old(void *unused)
{
    for (;;) {
        stay_busy(0.01);
        usleep(10000);
    }
    return unused;
}

static SEPARATE void *serve_new(void *unused)
{
    pthread_setname_np(pthread_self(), "new");
    stay_busy(0.2);
    return unused;
}

int main(void)
{
    pthread_t thread;
    setlinebuf(stdout);
    pthread_create(&thread, NULL, serve_old, NULL);
    pthread_setname_np(thread, "old");
    puts("ready");
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        pthread_create(&thread, NULL, serve_new, NULL);
        pthread_join(thread, NULL);
        puts("done");
    }
    return 0;
}
