// SPDX-License-Identifier: GPL-3.0-or-later
// The vDSO that the running kernel gives to 32-bit x86 programs. perf does not save it.
#pragma once

// A descriptor, or -1 if the kernel does not run such programs.
int vdso32_open(void);
