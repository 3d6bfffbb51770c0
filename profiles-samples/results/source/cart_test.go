package cart

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func BenchmarkBrowse(b *testing.B) {
	for i := 0; i < b.N; i++ {
		time.Sleep(10 * time.Millisecond)
	}
	b.ReportMetric(4, "queries/op")
}

// It prints, so its name and its figures are on different lines.
func BenchmarkCart(b *testing.B) {
	fmt.Println("connected to 2 shards")
	pause := 10 * time.Millisecond
	switch os.Getenv("BUILD") {
	case "slow":
		pause *= 3
	case "fails":
		b.Fatal("the cart is empty")
	case "killed":
		self, _ := os.FindProcess(os.Getpid())
		self.Kill()
	}
	for i := 0; i < b.N; i++ {
		time.Sleep(pause)
	}
}
