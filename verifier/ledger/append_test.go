package ledger

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
	"unsafe"
)

// randomize fills every field, so that one added later cannot be forgotten.
func randomize(random *rand.Rand, v reflect.Value) {
	if v.Kind() != reflect.Struct && random.IntN(4) == 0 {
		return
	}
	// Embedded types that are not exported cannot be set otherwise.
	v = reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
	if moment, ok := v.Addr().Interface().(*time.Time); ok {
		*moment = time.UnixMilli(random.Int64N(1<<42) / 100 * 100).UTC()
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			randomize(random, field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		randomize(random, v.Elem())
	case reflect.Slice:
		n := random.IntN(4)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			randomize(random, v.Index(i))
		}
	case reflect.String:
		v.SetString([]string{"plain", "{", `"\`, "<é\u2028\n\x00", "\xff"}[random.IntN(5)])
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(random.Int64() - 1<<62)
	}
}

func TestAppendingAgreesWithTheTags(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		event := new(admissionEvent)
		randomize(random, reflect.ValueOf(event).Elem())
		if got, want := string(event.AppendJSON(nil)), string(encode(event)); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		if got, want := string(event.encode()), string(encode(&event.record)); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	}
}
