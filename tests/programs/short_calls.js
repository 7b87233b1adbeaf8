// outer > middle > inner, in functions so short that many samples fall outside their frames.
function inner(value) {
    return (value * 31 + 7) % 1009;
}

function middle(value) {
    return inner(value) + inner(value + 1);
}

function outer(count) {
    let value = 0;
    for (let i = 0; i < count; i++) value = middle(value & 1023);
    return value;
}

const start = process.cpuUsage();
while (process.cpuUsage(start).user < 1000000) outer(100000);
console.log(process.pid);
