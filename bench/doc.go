// Package bench measures the built gateway against HAProxy checking one JWT.
// Run it with scripts/bench; docs/performance.md has the method and the figures.
package bench
