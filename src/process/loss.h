// SPDX-License-Identifier: GPL-3.0-or-later
// What lost records can hide. A library may have been unloaded, and other code put in its place.
// Or the process may have run another program.
#pragma once

#include "perfdata/sample.h"
#include "process/space.h"

// The space without the libraries that could have been unloaded.
const struct space *space_without_unloadable(struct space_pool *pool, const struct space *space);

// Whether another program could have its code at the addresses of this one.
bool space_is_predictable(const struct space *space);
// Whether the sample holds an address that was drawn at random for this space, and so shows that
// there has been no exec since.
bool space_is_witnessed_by(const struct space *space, const struct sample *sample);
