// SPDX-License-Identifier: GPL-3.0-or-later
// The state of a capture, which capture.c sets up and drain.c then runs on a thread of its own.
#pragma once

#include "capture/count/counters.h"
#include "capture/doorbell.h"
#include "capture/kernel/module_watch.h"
#include "capture/kernel/stack_copy.h"
#include "capture/live/code_copy.h"
#include "capture/live/mapping_check.h"
#include "capture/live/mapping_watch.h"
#include "capture/live/snapshot.h"
#include "capture/live/stack/stack_reader.h"
#include "capture/queue.h"
#include "capture/stop_condition.h"

struct capture {
    struct source source; // first, so that a pointer to it is one to the capture
    const struct capture_options *options;
    struct access access;
    struct event_list events;
    ring_list rings;
    thread_list threads; // that were running already
    struct sampling sampling;
    struct counters counters;
    struct kernel_copier *copier; // or NULL
    struct module_watch modules;
    struct code_copier *code;
    struct mapping_checker *checker;
    struct stack_reader *stack_reader;
    struct doorbell bell;
    struct binaries *binaries;
    struct mapping_watch *watch;
    struct stop_condition stop;
    struct queue *queue;

    pthread_t drainer;
    bool is_draining;

    // The made-up records, which the source yields first.
    struct snapshot snapshot;
    struct cursor unread_snapshot;
    struct block snapshot_block;
};

// Takes the capture. Moves records from the rings to the queue until the end is due, and then
// closes the queue.
void *drain_run(void *argument);
