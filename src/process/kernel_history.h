// SPDX-License-Identifier: GPL-3.0-or-later
// Follows what the records say of the kernel's code, and keeps the views that samples need.
#pragma once

#include "process/kernel_view.h"

struct kernel_history;

// Borrows the recording.
struct kernel_history *kernel_history_new(const struct recording *recording);
void kernel_history_free(struct kernel_history *history);

// Takes records in time order, and ignores those that do not concern it.
void kernel_history_apply(struct kernel_history *history, const struct record *record);
// As of the last record. It lives until the history is compacted or freed.
const struct kernel_view *kernel_history_view(const struct kernel_history *history);
// Makes that view final, so that later changes go into a new one.
const struct kernel_view *kernel_history_freeze(struct kernel_history *history);
// Frees earlier views, and the functions that only they had.
void kernel_history_compact(struct kernel_history *history);
