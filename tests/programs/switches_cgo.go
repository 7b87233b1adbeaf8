// Goes with switches.go.
package main

/*
void calledBack(void);
static void __attribute__((noinline)) spin_in_c(void) { for (int i = 0; i < 1000000; i++) __asm__ volatile(""); }
static void __attribute__((noinline)) call_back(void) { calledBack(); __asm__ volatile(""); }
*/
import "C"

//go:noinline
func callC() {
	C.spin_in_c()
}

//go:noinline
func callCAndBack() {
	C.call_back()
}

//export calledBack
func calledBack() {
	spinInGo()
}

//go:noinline
func spinInGo() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i
	}
	return sum
}

func init() {
	callers = append(callers, callC, callCAndBack)
}
