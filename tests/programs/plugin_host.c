// SPDX-License-Identifier: GPL-3.0-or-later
// Obeys one line of its input at a time, and answers each with "done". A library is a build of
// edition.c.
//
//     load PATH, call, unload
//     reload COUNT PATH PATH    loads and unloads two libraries in turn
//     spawn COUNT PATH          runs a program so many times
//     leave                     ends the main thread, and goes on in another
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        exit(1);
    return library;
}

static void spawn(char *path)
{
    pid_t child;
    if (posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) != 0)
        exit(1);
    waitpid(child, NULL, 0);
}

__attribute__((noinline)) static void *obey(void *library)
{
    char line[4200], path[2048], other[2048];
    int count;
    pthread_t thread;
    while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "load %2047s", path) == 1) {
            library = load(path);
        } else if (strcmp(line, "call\n") == 0) {
            void (*work)(void) = (void (*)(void))dlsym(library, "first_edition");
            work();
        } else if (strcmp(line, "unload\n") == 0 && library) {
            dlclose(library);
        } else if (sscanf(line, "reload %d %2047s %2047s", &count, path, other) == 3) {
            while (count--)
                dlclose(load(count % 2 ? path : other));
        } else if (sscanf(line, "spawn %d %2047s", &count, path) == 2) {
            while (count--)
                spawn(path);
        } else if (strcmp(line, "leave\n") == 0) {
            pthread_create(&thread, NULL, obey, library);
            pthread_exit(NULL);
        }
    }
    exit(0);
}

int main(void)
{
    return obey(NULL) != NULL;
}
