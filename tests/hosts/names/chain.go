// Computes in an inlined function, and then keeps the runtime busy on its system stack.
package main

import "runtime"

var sink uint64

func innermost(x uint64) uint64 {
	return x*6364136223846793005 + x>>7 // the hot line
}

//go:noinline
func hot() {
	x := uint64(1)
	for i := 0; i < 100000000; i++ {
		x = innermost(x)
	}
	sink = x
}

func middle() { hot() }

//go:noinline
func outer() { middle() }

//go:noinline
func describe(text []byte) {
	for i := 0; i < 10000; i++ {
		runtime.Stack(text, false)
	}
}

func main() {
	outer()
	describe(make([]byte, 4096))
}
