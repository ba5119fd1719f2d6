// Package must is for tests and their fixtures, in which an error is a fault of
// the test or of the code under it.
package must

// Get returns value, and panics if there is an error.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Succeed ends the test if there is an error.
func Succeed(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
