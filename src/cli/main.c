// SPDX-License-Identifier: GPL-3.0-or-later
// Picks the command, and turns its error into a message and an exit status.
#include "base/diag.h"
#include "cli/command.h"

#include <errno.h>
#include <libelf.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    KEPT_MEMORY = 4 << 20,
};

static const struct command *const commands[] = {
    &command_record, &command_report, &command_callers, &command_callees, &command_annotate,
    &command_fold,   &command_flame,  &command_script,  &command_stat,    &command_check,
    &command_diff,   &command_export, &command_unwind,  &command_archive, &command_events,
};

static void print_help(FILE *stream)
{
    fputs("Usage: unspool COMMAND [OPTION...]\n"
          "A sampling profiler for programs built without frame pointers.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  unspool record ./program\n"
          "  unspool callers memcpy\n"
          "  unspool flame -o flame.html\n\n"
          "'unspool COMMAND --help' describes a command.\n",
          stream);
}

static struct error *dispatch(int argc, char **argv, int *exit_status)
{
    if (argc < 2) {
        print_help(stderr);
        *exit_status = EXIT_USAGE;
        return NULL;
    }
    if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h")) {
        print_help(stdout);
        return NULL;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts(PACKAGE_STRING);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(argv[1], commands[i]->name)) {
            g_autofree char *title = g_strconcat("unspool ", argv[1], NULL);
            argv[1] = title;
            return commands[i]->run(argc - 1, argv + 1, exit_status);
        }
    }
    return error_usage("there is no command '%s'; 'unspool --help' lists them", argv[1]);
}

// Recordings and binaries are mapped, so this is how the kernel says that one has lost its end.
static void report_shrunken_file(int signal_number G_GNUC_UNUSED)
{
    static const char message[] =
        "unspool: a file shrank or became unreadable while it was being read\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_FAILURE);
}

static void die_of(int signal_number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, signal_number);
    signal(signal_number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    raise(signal_number);
    _exit(128 + signal_number); // a container's first process is immune
}

static void print_diagnostic(const struct diag_hook *hook G_GNUC_UNUSED, bool is_warning,
                             const char *line)
{
    const char *erase_progress_bar = isatty(STDERR_FILENO) ? "\r\033[K" : "";
    fprintf(stderr, "%sunspool: %s%s\n", erase_progress_bar, is_warning ? "warning: " : "", line);
}

static int report(struct error *error)
{
    if (error->errnum != EPIPE)
        diag_note("%s", error->message);
    int exit_status = error->is_usage ? EXIT_USAGE : EXIT_FAILURE;
    error_free(error);
    return exit_status;
}

// At the exit, since argp does not return from printing a command's help.
static void check_output(int exit_status, void *unused G_GNUC_UNUSED)
{
    if (exit_status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout)))
        _exit(report(error_from_errno(errno, "cannot write to standard output")));
}

int main(int argc, char **argv)
{
    static const struct diag_hook to_standard_error = {print_diagnostic};
    diag_set_hook(&to_standard_error);
    argp_err_exit_status = EXIT_USAGE;
    elf_version(EV_CURRENT);
    // Freed memory is soon wanted again, and getting it back from the kernel costs a fault a page.
    mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY);
    mallopt(M_TOP_PAD, KEPT_MEMORY);
    signal(SIGBUS, report_shrunken_file);
    on_exit(check_output, NULL);

    int exit_status = EXIT_SUCCESS;
    struct error *error = dispatch(argc, argv, &exit_status);
    int fatal_signal = -exit_status;
    if (error)
        exit_status = report(error);
    if (fatal_signal > 0)
        die_of(fatal_signal);
    return exit_status;
}
