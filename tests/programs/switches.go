// Each caller has Go's runtime move to another stack in its own way. It runs until its input ends.
package main

import (
	"io"
	"os"
	"runtime"
	"time"
)

var callers = []func(){onSystemStack, readClock}

//go:noinline
func onSystemStack() {
	var addresses [16]uintptr
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, addresses[:])
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

func main() {
	go func() {
		io.ReadAll(os.Stdin)
		os.Exit(0)
	}()
	for {
		for _, caller := range callers {
			caller()
		}
	}
}
