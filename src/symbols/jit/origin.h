// SPDX-License-Identifier: GPL-3.0-or-later
// Who a process was, and when. Its JIT files are named only by its pid, which others have had and
// will have.
#pragma once

#include "perfdata/recording.h"

// Times are seconds since 1970. All is 0 where the recording does not say.
struct jit_origin {
    int32_t inner_pid; // in its own namespace
    uint32_t owner;
    uint64_t birth;     // as /proc gives it, to know the process again; 0 if it had gone
    int64_t started_at; // of the program image
    int64_t clock_zero; // when the clock of the samples began
};

// `start_time` is on the clock of the samples, and 0 for a process that was found running.
struct jit_origin jit_origin_of(int32_t pid, uint64_t start_time);
bool jit_origin_is_running(const struct jit_origin *origin, int32_t pid);
// Where the recording does not say, this is the user of the process that has the pid now, or else
// the one who is reading.
uint32_t jit_origin_owner(const struct jit_origin *origin, int32_t pid);
// Whether the file was last written while the process lived. An `end_time` of 0 is no end.
bool jit_origin_may_have_written(const struct jit_origin *origin, uint64_t end_time, int fd);
// Whether it was last written while the recording was made, as far as that file's times tell.
bool jit_file_was_written_during(const struct recording *recording, int fd);
