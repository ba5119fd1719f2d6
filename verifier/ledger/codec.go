package ledger

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
)

// lenientText lets an upstream's reference be stored whatever bytes it holds.
var lenientText = jsontext.AllowInvalidUTF8(true)

func encode[T any](value *T) []byte {
	data, err := json.Marshal(value, lenientText)
	if err != nil {
		// The ledger's own types hold only strings, numbers and times.
		panic(err)
	}
	return data
}

func decode[T any](data []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("the store holds a damaged ledger entry: %w", err)
	}
	return value, nil
}
