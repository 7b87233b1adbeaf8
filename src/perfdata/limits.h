// SPDX-License-Identifier: GPL-3.0-or-later
// How much a recording may ask of us. Each is far above real use; docs/reading.md lists them.
#pragma once

enum {
    LIMIT_EVENTS = 1 << 16,
    LIMIT_EVENT_IDS = 1 << 24,
    LIMIT_HEADER_BYTES = 256 << 20,   // the attributes with their ids, or one feature section
    LIMIT_INFLATED_BYTES = 256 << 20, // from one compressed record
    // What may wait to be put in time order. Beyond either, the older half goes on.
    LIMIT_WAITING_RECORDS = 1 << 21,
    LIMIT_WAITING_BYTES = 1 << 30,
};
