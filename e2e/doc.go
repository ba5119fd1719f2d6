// Package e2e tests the built binary as real processes on real stores: its life
// cycle, the operator's commands, and a campaign of faults under load.
package e2e
