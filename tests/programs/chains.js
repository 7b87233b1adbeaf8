// Spins beneath outer > middle > spin, first interpreted and then compiled.
function spin(count) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = (sum + i) % 1009;
    return sum;
}

function middle() {
    return spin(100000) + 1;
}

function outer() {
    const start = process.cpuUsage();
    while (process.cpuUsage(start).user < 300000) middle();
}

outer();
console.log(process.pid);
