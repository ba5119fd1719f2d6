package mandate

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestEveryCodeIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../docs/refusals.md")
	if err != nil {
		t.Fatal(err)
	}
	for code := range descriptions {
		if row := fmt.Sprintf("| `%s` | %d | ", code, code.HTTPStatus()); !strings.Contains(string(page), row) {
			t.Errorf("docs/refusals.md has no row that starts %q", row)
		}
	}
}
