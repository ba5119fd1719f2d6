package mandate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/bojanz/currency"
)

// MaxAmount is the largest amount: the last integer that a double holds exactly.
const MaxAmount = 1<<53 - 1

// An Amount is money in a currency's minor units: cents for EUR, yen for JPY.
type Amount struct {
	Value    int64  `json:"value"`
	Currency string `json:"currency"`
}

// String writes the amount for people, as "42.50 EUR".
func (a Amount) String() string { return a.Decimal() + " " + a.Currency }

// Decimal writes the value in major units with all of the currency's decimals.
func (a Amount) Decimal() string {
	decimals, _ := Decimals(a.Currency)
	digits := fmt.Sprintf("%.*d", decimals+1, a.Value)
	if decimals == 0 {
		return digits
	}
	point := len(digits) - decimals
	return digits[:point] + "." + digits[point:]
}

// Decimals returns how many decimals ISO 4217 gives a currency. For a code that
// it does not list, known is false and the number is 2, as in the profile.
func Decimals(code string) (decimals int, known bool) {
	digits, ok := currency.GetDigits(code)
	if !ok {
		return 2, false
	}
	return int(digits), true
}

// IsCurrency reports whether code is three capitals, which is all the profile asks.
func IsCurrency(code string) bool {
	return len(code) == 3 && strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

// ParseDecimal converts plain digits with an optional decimal point to minor
// units, by moving the point and never through a float. Zeros past the given
// number of decimals are accepted; any other digit there is an error.
func ParseDecimal(text string, decimals int) (int64, error) {
	whole, fraction, hasPoint := strings.Cut(text, ".")
	if !isDigits(whole) || hasPoint && !isDigits(fraction) {
		return 0, errors.New("must be plain digits with at most one decimal point, such as 42.50")
	}
	fraction = strings.TrimRight(fraction, "0")
	if len(fraction) > decimals {
		return 0, fmt.Errorf("must have at most %d decimals", decimals)
	}
	value, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", decimals-len(fraction)), 10, 64)
	if err != nil || value > MaxAmount {
		return 0, fmt.Errorf("must be at most %d minor units", int64(MaxAmount))
	}
	return value, nil
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
