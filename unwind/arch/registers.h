// SPDX-License-Identifier: LGPL-3.0-or-later
// The DWARF register numbers of every architecture, for code that makes samples.
#pragma once

#include "unwind/arch/aarch64/registers.h"
#include "unwind/arch/x86/registers.h"
