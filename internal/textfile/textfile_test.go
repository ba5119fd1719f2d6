package textfile_test

import (
	"strings"
	"testing"

	"github.com/procura/procura/internal/textfile"
)

func TestTheLimitIsOnTheBytesAsSaved(t *testing.T) {
	for saved, want := range map[string]string{"abcd": "abcd", "\ufeffa": "a", "\xff\xfea\x00": "a", "abcde": "", "\ufeffab": "", " \n": ""} {
		if got, err := textfile.ReadAll(strings.NewReader(saved), 4); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}
