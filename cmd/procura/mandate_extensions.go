package main

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/procura/procura/mandate"
)

// constraintFlags describe a new mandate's constraints.
type constraintFlags struct {
	audiences, totalsPer, usesPer, arguments []string
	uses                                     []string
}

func (f *constraintFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.audiences, "audience", nil, "constraint: call only the service with this `name`; repeatable")
	flags.StringArrayVar(&f.uses, "uses", nil, "constraint: at most this `number` of calls, reads included")
	flags.StringArrayVar(&f.totalsPer, "total-per", nil, "constraint: most money each day, week, month or year, as `PERIOD=AMOUNT`; repeatable")
	flags.StringArrayVar(&f.usesPer, "uses-per", nil, "constraint: most calls each day, week, month or year, as `PERIOD=NUMBER`; repeatable")
	flags.StringArrayVar(&f.arguments, "argument", nil, "constraint: a `rule` such as "+exampleRule+"; repeatable")
}

const exampleRule = `'{"at":"/body/iban","in":["DE66999999990000000002"]}'`

// constraints returns nil if no flag was given. Amounts are in currency.
func (f *constraintFlags) constraints(currency string) (_ *mandate.Constraints, err error) {
	c := mandate.Constraints{Audiences: f.audiences}
	for _, text := range f.uses {
		if c.Uses != nil {
			return nil, errors.New("give --uses once")
		}
		if c.Uses, err = parseUses("--uses", text); err != nil {
			return nil, err
		}
	}
	for _, text := range f.totalsPer {
		per, limit := splitPeriod(text)
		amount, err := parseAmount("--total-per "+string(per)+"=AMOUNT", limit, currency)
		if err != nil {
			return nil, err
		}
		c.Periods = append(c.Periods, mandate.Period{Per: per, Total: &amount.Value})
	}
	for _, text := range f.usesPer {
		per, limit := splitPeriod(text)
		uses, err := parseUses("--uses-per "+string(per)+"=NUMBER", limit)
		if err != nil {
			return nil, err
		}
		c.Periods = append(c.Periods, mandate.Period{Per: per, Uses: uses})
	}
	for _, text := range f.arguments {
		var rule mandate.ArgumentRule
		if err := json.Unmarshal([]byte(text), &rule, json.RejectUnknownMembers(true)); err != nil {
			return nil, fmt.Errorf("--argument %q must be a JSON object with at, and in, min, max or prefix, such as %s", text, exampleRule)
		}
		c.Arguments = append(c.Arguments, rule)
	}
	if reflect.ValueOf(c).IsZero() {
		return nil, nil
	}
	return &c, nil
}

func splitPeriod(text string) (per mandate.Per, limit string) {
	name, limit, _ := strings.Cut(text, "=")
	return mandate.Per(strings.ToLower(strings.TrimSpace(name))), strings.TrimSpace(limit)
}

func parseUses(flag, text string) (*int64, error) {
	uses, err := strconv.ParseInt(text, 10, 64)
	if err != nil || uses < 0 {
		return nil, fmt.Errorf("%s %q must be a whole number of calls", flag, text)
	}
	return &uses, nil
}
