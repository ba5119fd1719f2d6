package mandate_test

import (
	"encoding/json/v2"
	"errors"
	"testing"
	"time"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

type (
	object = forge.Object
	list   = []any
)

var now = time.Unix(forge.Now, 0)

// mandateJSON returns a valid mandate with changes, keyed by dotted path.
func mandateJSON(changes object) []byte {
	m := forge.New().Leaf()
	for path, value := range changes {
		m.Set(path, value)
	}
	return must.Get(json.Marshal(m))
}

func received(changes object) *mandate.Received {
	return must.Get(mandate.Parse(mandateJSON(changes), 0))
}

// wantCode checks a refusal's code and depth. The empty code stands for no error.
func wantCode(t *testing.T, name string, err error, code mandate.Code, at int) {
	t.Helper()
	if err == nil && code == "" {
		return
	}
	if refusal, ok := errors.AsType[*mandate.Refusal](err); !ok || refusal.Code != code || refusal.At != at || refusal.Detail == "" {
		t.Errorf("%s: got %v, want %q at %d", name, err, string(code), at)
	}
}
