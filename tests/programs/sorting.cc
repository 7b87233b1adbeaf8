// SPDX-License-Identifier: GPL-3.0-or-later
// Spends its time in the standard library's templates, most of them inlined.
#include <algorithm>
#include <string>
#include <vector>

int main()
{
    std::vector<std::string> words;
    words.reserve(200000);
    for (unsigned i = 0; i < 200000; i++)
        words.push_back(std::to_string(i * 2654435761U));
    std::sort(words.begin(), words.end());
    return words.front() != "0";
}
