package binding

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/procura/procura/mandate"
)

const (
	defaultMaxItems = 1000
	maxExponent     = 8
)

// An amountReader is nil if the call moves no money.
type amountReader struct {
	value         source
	unit          Unit
	currency      source
	fixedCurrency string
	exponents     map[string]int
	maxItems      int
}

func (c *compiler) amount(a Amount) *amountReader {
	if a.None != (a.Value == "") {
		c.fail("/amount", "write "+amountExample)
	}
	if a.None {
		return nil
	}
	r := &amountReader{
		value:     c.value("/amount/value", a.Value),
		unit:      a.Unit,
		exponents: map[string]int{},
		maxItems:  cmp.Or(a.MaxItems, defaultMaxItems),
	}
	if a.Unit != Decimal && a.Unit != Minor {
		c.fail("/amount/unit", "write decimal if the API sends 42.50, or minor if it sends 4250")
	}
	switch code := upperASCII(a.Currency); {
	case mandate.IsCurrency(code):
		r.fixedCurrency = code
		if _, known := mandate.Decimals(code); !known && a.Unit == Decimal {
			c.fail("/amount/currency", "ISO 4217 gives no decimals for %s: check the code, or use unit: minor", code)
		}
	case strings.ContainsAny(code, "/:"):
		r.currency = c.value("/amount/currency", a.Currency)
	default:
		c.fail("/amount/currency", "write a code such as EUR, or say where the call has one, such as /currency")
	}
	for _, key := range slices.Sorted(maps.Keys(a.Exponents)) {
		code, exponent, setting := upperASCII(key), a.Exponents[key], "/amount/exponents/"+key
		_, known := mandate.Decimals(code)
		_, repeated := r.exponents[code]
		switch {
		case a.Unit != Minor:
			c.fail("/amount/exponents", "a decimal amount shows its own point: remove this, or use unit: minor")
		case !known || repeated:
			c.fail(setting, "list currencies of ISO 4217, each once")
		case exponent < 0 || exponent > maxExponent:
			c.fail(setting, "write the API's number of decimals for %s, from 0 to %d", code, maxExponent)
		}
		r.exponents[code] = exponent
	}
	if a.MaxItems < 0 || a.MaxItems > 0 && !r.value.walksList() {
		c.fail("/amount/max_items", "write a positive number, and only if value has a * in it")
	}
	return r
}

func (r *amountReader) read(c *call) (part mandate.Part[mandate.Amount], err error) {
	if r == nil {
		return mandate.None[mandate.Amount](), nil
	}
	items, err := c.find(r.value)
	if err != nil {
		return part, err
	}
	if len(items) > r.maxItems {
		return part, mandate.RequestUnmapped.Refuse("%s has %d items; at most %d are allowed", r.value, len(items), r.maxItems)
	}
	var sum mandate.Amount
	if sum.Currency, err = r.readCurrency(c); err != nil {
		return part, err
	}
	for _, item := range items {
		text, err := r.value.text(item)
		if err != nil {
			return part, err
		}
		value, err := r.minorUnits(c.body.trim(text), sum.Currency)
		switch {
		case err != nil:
			return part, mandate.RequestUnmapped.Refuse("%s %v", r.value, err)
		case value == 0 && r.value.walksList():
			return part, mandate.RequestUnmapped.Refuse("each amount at %s must be more than zero", r.value)
		case value > mandate.MaxAmount-sum.Value:
			return part, mandate.RequestUnmapped.Refuse("the amounts at %s add up to more than %d minor units", r.value, int64(mandate.MaxAmount))
		}
		sum.Value += value
	}
	return mandate.Stated(sum), nil
}

func (r *amountReader) readCurrency(c *call) (string, error) {
	if r.fixedCurrency != "" {
		return r.fixedCurrency, nil
	}
	code, err := c.same(r.currency, upperASCII, "one call has one currency")
	if err == nil && !mandate.IsCurrency(code) {
		err = mandate.RequestUnmapped.Refuse("%s must be a currency code of three letters", r.currency)
	}
	return code, err
}

// minorUnits converts to the minor units of ISO 4217, in which mandates count.
func (r *amountReader) minorUnits(text, currency string) (int64, error) {
	decimals, known := mandate.Decimals(currency)
	if r.unit == Decimal {
		if !known {
			return 0, fmt.Errorf("cannot be read, as ISO 4217 gives no decimals for %s", currency)
		}
		return mandate.ParseDecimal(text, decimals)
	}
	if strings.Trim(text, digits) != "" {
		return 0, errors.New("must be a whole number of minor units in plain digits, such as 4250")
	}
	exponent, differs := r.exponents[currency]
	if !differs {
		return mandate.ParseDecimal(text, 0)
	}
	if surplus := strings.Repeat("0", max(exponent-decimals, 0)); !strings.HasSuffix(surplus+text, surplus) {
		return 0, fmt.Errorf("must be a multiple of 1%s in %s", surplus, currency)
	}
	text = strings.Repeat("0", exponent) + text
	point := len(text) - exponent
	return mandate.ParseDecimal(text[:point]+"."+text[point:]+"0", decimals)
}
