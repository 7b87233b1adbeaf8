// SPDX-License-Identifier: LGPL-3.0-or-later
// PHP's interpreter jumps to the code that its JIT compiler makes, and lends it its frame.
#include "quirks.h"

const char quirks_lending_interpreter[] = "execute_ex";
