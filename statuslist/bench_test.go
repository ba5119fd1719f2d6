package statuslist_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
)

var benchSizes = []int64{16_384, 1 << 20}

// BenchmarkCheck reads entries all over a cached list.
func BenchmarkCheck(b *testing.B) {
	for _, size := range benchSizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := newScene(b)
			token := s.token(statuslist.Valid)
			token.List = must.Get(statuslist.New(2, size))
			s.serve(token)
			expect(b, s.check(time.Minute), nil)
			ctx := b.Context()
			b.ReportAllocs()
			for b.Loop() {
				if err := s.client.Check(ctx, s.authority, statuslist.Ref{URI: listURI, Index: rand.Int64N(size)}, time.Minute); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkRevoke leaves out signing, which waits for the next request for the list.
func BenchmarkRevoke(b *testing.B) {
	for _, size := range benchSizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			ctx, options := b.Context(), publisherOptions(b)
			options.Size = size
			publisher := must.Get(statuslist.NewPublisher(options))
			refs := make([]statuslist.Ref, b.N)
			for i := range refs {
				refs[i] = must.Get(publisher.Allocate(ctx))
			}
			b.ResetTimer()
			for _, ref := range refs {
				if err := publisher.Revoke(ctx, ref); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
