// SPDX-License-Identifier: LGPL-3.0-or-later
// What a table has to say of an address.
#pragma once

enum table_result {
    TABLE_FOUND,
    TABLE_ABSENT,
    TABLE_DAMAGED, // the address may have been in it
};
