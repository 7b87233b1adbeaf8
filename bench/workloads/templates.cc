// SPDX-License-Identifier: GPL-3.0-or-later
// Gives the compiler a few seconds of work.
#include <future>
#include <iostream>
#include <map>
#include <regex>

int main(int argc, char **argv)
{
    std::map<std::string, std::future<bool>> matches;
    for (int i = 2; i < argc; i++)
        matches[argv[i]] =
            std::async([=] { return std::regex_search(argv[i], std::regex(argv[1])); });
    for (auto &match : matches)
        std::cout << match.first << ' ' << match.second.get() << '\n';
}
