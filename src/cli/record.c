// SPDX-License-Identifier: GPL-3.0-or-later
// unspool record: from the kernel's rings to a recording.
#include "base/diag.h"
#include "base/text.h"
#include "capture/capture.h"
#include "cli/command.h"
#include "cli/record_options.h"
#include "cli/writing.h"

static bool has_off_cpu(const struct recording *recording)
{
    VEC_FOREACH(event, &recording->events) {
        if (event_is_off_cpu(*event))
            return true;
    }
    return false;
}

static void suggest_next(const struct record_options *options, const struct recording *recording,
                         const struct recorder_summary *summary)
{
    g_autofree char *path = text_shell_word(options->output);
    g_autofree char *input =
        g_str_equal(path, "perf.data") ? g_strdup("") : g_strconcat(" -i ", path, NULL);
    if (summary->lost * 100 > summary->samples)
        diag_warn("the rings overflowed; sample less often (-F, -c), or enlarge them with -m, "
                  "which for an ordinary user takes a higher 'ulimit -l'");
    // The warning about detached processes has given the remedy.
    if (options->capture.is_quiet || (!summary->samples && summary->detached))
        return;
    if (!summary->samples && has_off_cpu(recording) && !target_is_command(&options->capture))
        diag_note("a wait that began before the recording is not seen; record while the target "
                  "wakes, or start it under 'unspool record'");
    else if (!summary->samples)
        diag_note("to get samples, run for longer, or raise -F or lower -c; for the counts, try "
                  "'unspool stat%s'",
                  input);
    else if (summary->incomplete * 20 > summary->samples)
        diag_note("next: 'unspool check%s' for why stacks are incomplete, or 'unspool report%s'",
                  input, input);
    else
        diag_note("next: 'unspool report%s%s', or 'unspool flame%s -o flame.html'", input,
                  options->capture.off_cpu ? " -e " OFF_CPU_EVENT_NAME : "", input);
}

static void mention_user_only(const struct capture *capture)
{
    g_autofree char *remedy = capture_kernel_remedy(capture);
    if (remedy)
        diag_note("recording user space only; the kernel's part needs %s", remedy);
}

static bool is_interrupted(void *capture)
{
    return capture_is_interrupted(capture);
}

static struct error *record(struct capture *capture, struct writing *writing,
                            const struct record_options *options)
{
    OWNED(recorder) *recorder = NULL;
    struct recorder_summary summary;
    writing->destination.gives_up = is_interrupted;
    writing->destination.context = capture;
    TRY(recorder_open(capture_source(capture), &writing->destination, &options->recorder,
                      &recorder));
    if (!options->capture.is_quiet)
        mention_user_only(capture);
    TRY(capture_start(capture));
    TRY(writing_publish(writing));
    struct error *error = recorder_run(recorder, &summary);
    if (error && !writing->destination.is_pipe)
        return error_wrap(error, "the recording ends early, and is readable up to there");
    TRY(error);
    if (!options->capture.is_quiet)
        writing_summarize(writing, &summary);
    if (!writing->destination.is_pipe)
        suggest_next(options, capture_source(capture)->recording, &summary);
    return NULL;
}

static struct error *run(int argc, char **argv, int *exit_status)
{
    CLEANUP(record_options_clear) struct record_options options = {0};
    OWNED(capture) *capture = NULL;
    OWNED_WRITING writing = {0};
    record_options_parse(argc, argv, &options);
    // First, since a FIFO waits for its reader, and until the capture opens a signal simply ends
    // us.
    TRY(writing_open(options.output, &writing));
    TRY(capture_open(&options.capture, &capture));
    struct error *error = record(capture, &writing, &options);
    writing_clear(&writing);
    if (options.capture.keep_stdout_clear)
        dup2(STDERR_FILENO, STDOUT_FILENO); // the pipe's reader need not wait for the command
    if (capture_stop(capture) && (error || !options.capture.is_quiet))
        diag_note("the recording has %s; waiting for %s to end", error ? "failed" : "ended",
                  options.capture.command[0]);
    *exit_status = capture_await(capture, error != NULL);
    return error;
}

const struct command command_record = {"record", "sample a command, a process or the system", run};
