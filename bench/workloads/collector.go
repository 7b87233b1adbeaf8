// A service in small: goroutines build trees for the collector to mark, call C and read the clock.
package main

/*
#include <stdlib.h>
static int compare(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }
static int median(int seed) {
	int numbers[2000];
	for (int i = 0; i < 2000; i++) numbers[i] = (seed = (seed * 1103515245u + 12345) >> 1) % 10000;
	qsort(numbers, 2000, sizeof *numbers, compare);
	return numbers[1000];
}
*/
import "C"

import (
	"sync"
	"time"
)

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

func serve(group *sync.WaitGroup, end time.Time) {
	defer group.Done()
	var kept [64]*tree
	for i := 0; time.Now().Before(end); i++ {
		kept[i%len(kept)] = grow(12)
		C.median(C.int(i))
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go serve(&group, time.Now().Add(3*time.Second))
	}
	group.Wait()
}
