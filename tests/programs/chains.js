// Spins beneath outer > middle > spin, first interpreted and then compiled.
function spin(count) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = (sum + i) % 1009;
    return sum;
}

function ignore() {}

function middle() {
    // V8 leaves some words of a frame unwritten. A stale return address there gets the stack marked
    // in perf's recordings, so these arguments overwrite the place where spin's frame will be.
    ignore(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    return spin(100000) + 1;
}

function outer() {
    const start = process.cpuUsage();
    // Long enough for node's own start to be a small part of the profile.
    const microseconds = Math.max(300000, 8 * (start.user + start.system));
    while (process.cpuUsage(start).user < microseconds) middle();
}

outer();
console.log(process.pid);
