package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/gateway/admin"
)

// reservationsFlags adds the flags that choose reservations, and returns a
// function that fetches them all.
func reservationsFlags(cmd *cobra.Command) func() ([]admin.Reservation, error) {
	api := newAdminFlags(cmd)
	state := cmd.Flags().String("state", "", "only the `unknown` or the pending ones (default: both)")
	return func() (all []admin.Reservation, err error) {
		query := url.Values{"state": {strings.ToLower(*state)}, "limit": {strconv.Itoa(admin.MaxPage)}}
		for {
			var page admin.Page
			if err := api.call(cmd, http.MethodGet, "/v1/reservations?"+query.Encode(), nil, &page); err != nil {
				return nil, err
			}
			if all = append(all, page.Reservations...); page.Next == "" {
				return all, nil
			}
			query.Set("after", page.Next)
		}
	}
}

func ledgerListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the reservations that are not settled, oldest first",
		Long: `List the reservations that are not settled, of all gateways, oldest first:

  pending   the call is still running
  accepted  the upstream took it and has not settled it yet
  unknown   the upstream gave no answer, or one that does not tell`,
		Example: "  procura ledger list --state unknown",
		Args:    cobra.NoArgs,
	}
	fetch, asJSON := reservationsFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reservations, err := fetch()
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd, admin.Page{Reservations: reservations})
		case len(reservations) == 0:
			fmt.Fprintln(cmd.OutOrStdout(), "No reservation is open.")
			return nil
		}
		return printReservations(cmd, reservations...)
	}
	return cmd
}

func printReservations(cmd *cobra.Command, reservations ...admin.Reservation) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tAGE\tAMOUNT\tPAYEE\tROUTE\tREFERENCE")
	for _, r := range reservations {
		amount := "-"
		if r.Amount != nil {
			amount = r.Amount.String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.ID, admin.Standing(r.Reservation), time.Duration(r.AgeSeconds)*time.Second,
			amount, cmp.Or(r.Payee, "-"), printable(r.Route), printable(cmp.Or(r.Reference, "-")))
	}
	return table.Flush()
}

func ledgerExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write the reservations that are not settled as CSV",
		Example: "  procura ledger export --state unknown > unknown.csv",
		Args:    cobra.NoArgs,
	}
	fetch := reservationsFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reservations, err := fetch()
		if err != nil {
			return err
		}
		rows := [][]string{{"id", "state", "created", "age_seconds", "route", "action", "payee", "amount", "currency", "reference", "root_hash", "principal_id"}}
		for _, r := range reservations {
			var amount, currency string
			if r.Amount != nil {
				amount, currency = r.Amount.Decimal(), r.Amount.Currency
			}
			row := []string{r.ID, admin.Standing(r.Reservation), r.Created.Format(time.RFC3339), strconv.FormatInt(r.AgeSeconds, 10),
				r.Route, r.Action, r.Payee, amount, currency, r.Reference, r.Mandates[0], r.PrincipalID}
			for i, cell := range row {
				row[i] = asText(cell)
			}
			rows = append(rows, row)
		}
		return csv.NewWriter(cmd.OutOrStdout()).WriteAll(rows)
	}
	return cmd
}

// asText keeps a spreadsheet from running a cell as a formula.
func asText(cell string) string {
	if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t\r\n") == 0 {
		return "'" + cell
	}
	return cell
}
