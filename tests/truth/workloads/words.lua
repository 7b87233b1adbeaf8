-- Counts, sorts and formats the words of a text.
local function count_line(counts, line)
    assert(line:find("%S"), "blank")
    for word in line:lower():gmatch("%w+") do
        counts[word] = (counts[word] or 0) + 1
    end
end

for _ = 1, 100 do
    local counts, ranked = {}, {}
    for line in io.lines(arg[1]) do
        pcall(count_line, counts, line)
    end
    for word in coroutine.wrap(function() for word in pairs(counts) do coroutine.yield(word) end end) do
        ranked[#ranked + 1] = word
    end
    table.sort(ranked, function(a, b) return counts[a] > counts[b] end)
    for i = 1, 50 do
        print(string.format("%-20s%.3f", ranked[i], counts[ranked[i]] / #ranked))
    end
end
