package bridge

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"
	"strings"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
)

// The arguments that the bridge adds to a tool, and takes out before signing.
const (
	payeeArgument = "procura_payee"
	// repeatArgument is a count and not a flag, so that the second payment can be
	// retried without making a third.
	repeatArgument = "procura_repeat"

	maxRepeat = 1000
)

var repeatSchema = []byte(`{"type":"integer","minimum":1,"maximum":` + strconv.Itoa(maxRepeat) + `,"description":"Leave this out, also when retrying. ` +
	`A call identical to one that has just succeeded is taken for a retry, and pays nothing. ` +
	`Only if the person wants the very same payment made again, pass 2 for the second one, 3 for the third, and so on."}`)

func addArguments(entry *mcpwire.Object, t *agent.Tool, m *mandate.Received) {
	if t.WantsIdem() {
		entry.Open("inputSchema").Open("properties").Set(repeatArgument, repeatSchema)
	}
	if t.Payee.Account == "" {
		return
	}
	description := "Who holds the account that is paid, as a host name such as shop.example. The service checks that it is theirs."
	if m.Counterparties != nil {
		description += " The mandate allows: " + strings.Join(m.Counterparties, ", ")
	}
	schema := entry.Open("inputSchema")
	schema.Open("properties").Set(payeeArgument, withMember([]byte(`{"type":"string"}`), "description", mcpwire.Quote(description)))
	if t.Payee.Fixed == "" {
		var required []jsontext.Value
		_ = json.Unmarshal(schema.Get("required"), &required)
		list, _ := json.Marshal(append(required, mcpwire.Quote(payeeArgument)))
		schema.Set("required", list)
	}
}

// takeArguments removes the added arguments from a call's params.
func takeArguments(params *mcpwire.Object) (payee string, repeat int, err error) {
	arguments, err := mcpwire.ReadObject(params.Get("arguments"), nil)
	if err != nil {
		// Reading the call will say what is wrong with them, if anything is.
		return "", 1, nil
	}
	payee, repeat = arguments.Text(payeeArgument), 1
	if value := arguments.Get(repeatArgument); value != nil && string(value) != "null" {
		text := strings.TrimSuffix(cmp.Or(arguments.Text(repeatArgument), string(value)), ".0")
		if repeat, err = strconv.Atoi(text); err != nil || repeat < 1 || repeat > maxRepeat {
			return "", 0, mandate.MalformedBody.Refuse("%s must be left out, or be a whole number from 1 to %d", repeatArgument, maxRepeat)
		}
	}
	arguments.RemoveIf(func(name []byte) bool { return string(name) == payeeArgument || string(name) == repeatArgument })
	params.Set("arguments", arguments.Bytes())
	return payee, repeat, nil
}
