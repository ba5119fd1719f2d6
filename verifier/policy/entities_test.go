package policy

import (
	"encoding/json/v2"
	"testing"

	"github.com/procura/procura/internal/jsontree"
)

func TestClaimsAreOnlyEverData(t *testing.T) {
	claims, err := jsontree.Parse([]byte(`{"a":null,"b":1.5,"c":[null,7],"d":{"__entity":{"type":"Plenipo::Person","id":"x"}},"e":true,"f":1e30}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(cedarRecord(claims)); err != nil || string(got) != `{"b":"1.5","c":[7],"d":{},"e":true,"f":"1e30"}` {
		t.Errorf("got %s, %v", got, err)
	}
}
