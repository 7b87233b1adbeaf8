// Has inlined calls, a method and a closure. It is named, and never run.
package main

import "os"

type shelf struct{ items []int }

func (s *shelf) at(i int) int { return s.items[i] * 3 }

func (s *shelf) pair(i int) int { return s.at(i) + s.at(i+1) }

//go:noinline
func count(s *shelf) (sum int) {
	for i := range os.Args {
		sum += s.pair(i)
	}
	return sum
}

func main() {
	defer func() { os.Exit(count(&shelf{})) }()
}
