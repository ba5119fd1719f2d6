package verifier

import (
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
)

// rateLimits give each PID holder key its own bucket, which holds a second's
// worth of calls. Mandates and agent keys are free to make; PIDs are not.
type rateLimits struct {
	perSecond int
	buckets   *otter.Cache[string, *rate.Limiter]
}

func newRateLimits(perSecond int) *rateLimits {
	return &rateLimits{perSecond, otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: 100_000})}
}

func (r *rateLimits) allow(holder string, now time.Time) bool {
	if r.perSecond <= 0 {
		return true
	}
	bucket, ok := r.buckets.GetIfPresent(holder)
	if !ok {
		bucket, _ = r.buckets.SetIfAbsent(holder, rate.NewLimiter(rate.Limit(r.perSecond), r.perSecond))
	}
	return bucket.AllowN(now, 1)
}
