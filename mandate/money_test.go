package mandate_test

import (
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/procura/procura/mandate"
)

func TestAmountsInWords(t *testing.T) {
	for want, value := range map[string]int64{
		"42.50 EUR": 4250, "0.05 EUR": 5, "0.00 EUR": 0, "15000 JPY": 15000, "0 JPY": 0, "15.000 KWD": 15000, "0.001 KWD": 1,
		"1.5000 CLF": 15000, "150.00 QQQ": 15000, "90071992547409.91 EUR": mandate.MaxAmount, "-0.05 EUR": -5, "-42.50 EUR": -4250,
		// Locale data shows these without decimals; ISO 4217 gives them some.
		"15.000 IQD": 15000, "150.00 HUF": 15000, "150.00 ALL": 15000, "150.00 RSD": 15000, "150.00 IDR": 15000, "15000 ISK": 15000,
	} {
		if got := (mandate.Amount{Value: value, Currency: want[len(want)-3:]}).String(); got != want {
			t.Errorf("%d: %s, want %s", value, got, want)
		}
	}
}

var decimalCases = []struct {
	text     string
	decimals int
	want     int64
}{
	{"42.50", 2, 4250}, {"42.5", 2, 4250}, {"42", 2, 4200}, {"0", 2, 0}, {"0.00", 0, 0}, {"007.10", 2, 710}, {"1.15", 2, 115},
	{"42.50000", 2, 4250}, {"15", 3, 15000}, {"100", 0, 100}, {"90071992547409.91", 2, mandate.MaxAmount},
}

var badDecimals = []string{
	"", ".", ".5", "5.", "-1", "+1", "-0", "1e2", "1,50", "1.2.3", " 1", "1 ", "1\n", "1_000", "0x10", "١", "NaN", "1.001", "1.0010",
	"90071992547409.92", "184467440737095516.16", strings.Repeat("9", 400),
}

func TestParseDecimal(t *testing.T) {
	for _, c := range decimalCases {
		if got, err := mandate.ParseDecimal(c.text, c.decimals); err != nil || got != c.want {
			t.Errorf("%s with %d decimals: %d, %v", c.text, c.decimals, got, err)
		}
	}
	for _, text := range badDecimals {
		if got, err := mandate.ParseDecimal(text, 2); err == nil {
			t.Errorf("%.40q was read as %d", text, got)
		}
	}
}

func TestDecimalsReadBack(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 2))}
	for range 5000 {
		amount := mandate.Amount{Value: d.Int64N(mandate.MaxAmount+1) >> d.IntN(53), Currency: pick(d, "EUR", "JPY", "KWD", "CLF")}
		decimals, _ := mandate.Decimals(amount.Currency)
		if got, err := mandate.ParseDecimal(amount.Decimal(), decimals); err != nil || got != amount.Value {
			t.Fatalf("%s reads back as %d, %v", amount, got, err)
		}
	}
}

func FuzzParseDecimal(f *testing.F) {
	for _, c := range decimalCases {
		f.Add(c.text, uint8(c.decimals))
	}
	for _, text := range badDecimals {
		f.Add(text, uint8(2))
	}
	plain := regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)
	f.Fuzz(func(t *testing.T, text string, decimals uint8) {
		decimals %= 5
		var want *big.Rat
		if plain.MatchString(text) {
			want, _ = new(big.Rat).SetString(text + "e" + string('0'+rune(decimals)))
		}
		valid := want != nil && want.IsInt() && want.Cmp(big.NewRat(mandate.MaxAmount, 1)) <= 0
		got, err := mandate.ParseDecimal(text, int(decimals))
		if valid != (err == nil) || valid && got != want.Num().Int64() {
			t.Fatalf("%d, %v; want %v", got, err, want)
		}
	})
}
