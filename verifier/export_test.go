package verifier

// Cached reports whether the request's chain would be served from the cache.
func (v *Verifier) Cached(request Request) bool {
	_, ok := v.chains.grants.GetEntryQuietly(keyOf(&request))
	return ok
}
