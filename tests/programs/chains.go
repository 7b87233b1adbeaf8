// Spins beneath outer, in the main goroutine and then in another.
package main

//go:noinline
func spin() (sum int) {
	for i := 0; i < 300_000_000; i++ {
		sum += i
	}
	return sum
}

//go:noinline
func outer(results chan int) {
	results <- spin()
}

func main() {
	results := make(chan int, 1)
	outer(results)
	<-results
	go outer(results)
	<-results
}
