// Package conformance runs the official MCP conformance suite against a server
// directly, through the gateway and through the bridge. Run scripts/conformance.
package conformance
