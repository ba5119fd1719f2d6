package verifier

// Cached reports whether the request's chain would be served from the cache.
func (v *Verifier) Cached(request Request) bool {
	_, ok := v.chains.grants.GetEntryQuietly(keyOf(&request))
	return ok
}

func (v *Verifier) EmptyCache() { v.chains.grants.InvalidateAll() }

// CacheWeight is the estimate of what the cached chains keep alive.
func (v *Verifier) CacheWeight() uint64 {
	v.chains.grants.CleanUp()
	return v.chains.grants.WeightedSize()
}
