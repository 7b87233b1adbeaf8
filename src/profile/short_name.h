// SPDX-License-Identifier: GPL-3.0-or-later
// C++ and Rust names without their template arguments, parameters and return types.
#pragma once

// Returns a new string. A name whose brackets do not pair up comes back as it is.
char *short_name(const char *demangled);
