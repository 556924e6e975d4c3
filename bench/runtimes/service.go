// A small service's mix of work: goroutines, channels, allocation, JSON, sorting, system calls and stack growth.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"sort"
	"sync"
	"time"
)

type record struct {
	ID   int
	Name string
	Tags map[string]int
}

func depth(n int) int {
	if n == 0 {
		return 0
	}
	return 1 + depth(n-1)
}

func handle(request int, sink *os.File) {
	records := make([]record, 200)
	for i := range records {
		records[i] = record{i, fmt.Sprint(request * i * 7919 % 1000), map[string]int{"depth": depth(i)}}
	}
	sort.Slice(records, func(a, b int) bool { return records[a].Name < records[b].Name })
	text, _ := json.Marshal(records)
	json.Unmarshal(text, &records)
	sink.Write(text)
}

func main() {
	sink, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for end := time.Now().Add(4 * time.Second); time.Now().Before(end); {
		var group sync.WaitGroup
		requests := make(chan int)
		for i := 0; i < 8; i++ {
			group.Add(1)
			go func() {
				defer group.Done()
				for request := range requests {
					handle(request, sink)
				}
			}()
		}
		for request := 0; request < 32; request++ {
			requests <- request
		}
		close(requests)
		group.Wait()
	}
}
