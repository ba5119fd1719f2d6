// Package testvectors finds other people's test data, which lives beside the
// repository and is never copied into it.
package testvectors

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns the file or folder name under ../shared/vectors, and skips the
// test, saying so, if the data is not there.
func Path(t testing.TB, name string) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(source), "..", "..", "..", "shared", "vectors", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("third-party vectors are absent: no ../shared/vectors/%s beside the repository", name)
	}
	return path
}

// Read returns the content of the file that Path finds.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}
