// SPDX-License-Identifier: GPL-3.0-or-later
// Knows two runtimes whose x86 code keeps no frame pointer, by reading that code as it runs.
#pragma once

#include "process/machine.h"

// What is known of a process's generated code. Recordings hold the first two.
enum jit_quirk {
    QUIRK_OMITS_FP = 1,
    QUIRK_ONLY_TRAMPOLINES = 2,
    QUIRK_OTHER_CODE = 4,
    QUIRK_UNREADABLE = 8, // so it is not asked again, since the kernel may log each refusal
    QUIRK_JVM = 16,
    QUIRK_MAY_KEEP_FP = 32, // by a JVM's command line, or by code that did not show otherwise
};

ssize_t task_read(const struct task *task, uint64_t address, void *bytes, size_t size);

// To be told of each new mapping, once it is in the task's space.
void jit_quirks_note_mapping(const struct task *task, uint64_t start);
// To be told of each sampled address in generated code.
void jit_quirks_note_sample(const struct task *task, uint64_t address);
// A set of enum jit_quirk.
uint8_t jit_quirks_of(const struct task *task);
