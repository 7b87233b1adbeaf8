// SPDX-License-Identifier: GPL-3.0-or-later
// Gets stacks whole where the kernel's copy falls short. It touches missing pages, so that later
// copies go through them, and it reads the rest of a stack while the thread is preempted.
// It does neither until a stack has been cut.
#pragma once

#include "capture/sampling.h"
#include "process/live_target.h"

struct stack_reader;

// The locked memory that it should be left.
size_t stack_reader_locked_bytes(size_t cpu_count);
// Borrows both arguments until it is stopped.
struct stack_reader *stack_reader_new(const struct sampling *sampling,
                                      const struct recording *recording);
// Ends its threads. The pipeline may go on taking what they have read.
void stack_reader_stop(struct stack_reader *reader);
void stack_reader_free(struct stack_reader *reader);

struct stack_source *stack_reader_source(struct stack_reader *reader);
// Takes each sample as it leaves its ring.
void stack_reader_notice(struct stack_reader *reader, const struct sample *sample);
// Whether samples wake its threads, or will again after a rest.
bool stack_reader_is_active(const struct stack_reader *reader, uint64_t now);
// Whether it will ask when that ring needs emptying.
bool stack_reader_minds_ring(const struct stack_reader *reader, size_t index);
// An eventfd that asks for the records to be passed on at once.
int stack_reader_pressure_fd(const struct stack_reader *reader);
// Appends a note of what has kept stacks from being read, if anything has.
void stack_reader_report(struct stack_reader *reader, GByteArray *notes);
