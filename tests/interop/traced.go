// Writes run.trace: an execution trace with tasks, regions, coroutines, system calls and CPU samples.
package main

import (
	"context"
	"io"
	"iter"
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"syscall"
	"time"
)

func spin(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
	}
}

func count(yield func(int) bool) {
	for i := 0; yield(i); i++ {
	}
}

func request() {
	ctx, task := trace.NewTask(context.Background(), "request")
	defer task.End()
	trace.Log(ctx, "route", "/users")
	trace.WithRegion(ctx, "work", func() {
		spin(2 * time.Millisecond)
		trace.WithRegion(ctx, "sleep", func() { time.Sleep(20 * time.Millisecond) })
	})
	pause := syscall.NsecToTimespec(1e6)
	syscall.Nanosleep(&pause, nil)
	next, stop := iter.Pull(count)
	next()
	stop()
}

func main() {
	file, err := os.Create("run.trace")
	if err != nil {
		panic(err)
	}
	pprof.StartCPUProfile(io.Discard)
	trace.Start(file)
	defer trace.Stop()

	var workers sync.WaitGroup
	for range 8 {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for range 50 { // more than a second, so that there are two generations
				request()
			}
			runtime.GC()
		}()
	}
	workers.Wait()
}
