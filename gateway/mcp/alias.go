package mcp

import (
	"bytes"
	"crypto/rand"

	"github.com/go-json-experiment/json/jsontext"
)

// A call is settled by the response that has its id, so no two requests that a
// server is working on may share one. Where the gateway cannot know that they do
// not, it sends an alias: a unique id that holds the client's, which any gateway
// can therefore put back.
const aliasPrefix = "procura:"

func newAlias(id []byte) []byte { return quote(aliasPrefix + rand.Text() + ":" + string(id)) }

func isAlias(id []byte) bool { return bytes.HasPrefix(unquote(id), []byte(aliasPrefix)) }

// restore puts the client's own value back in a member that holds an alias.
func restore(o *object, name string) {
	rest, ok := bytes.CutPrefix(unquote(o.get(name)), []byte(aliasPrefix))
	if _, id, _ := bytes.Cut(rest, []byte(":")); ok && jsontext.Value(id).IsValid() {
		o.set(name, id)
	}
}

// restoreAliases covers each place where a server repeats a client's id or token.
func (m *message) restoreAliases() {
	if m.method == "" {
		restore(m.object, "id")
		restore(m.child("result").child("_meta"), metaSubscription)
		m.id = m.get("id")
		return
	}
	restore(m.params, "progressToken")
	restore(m.params, "requestId")
	restore(m.meta, metaSubscription)
}
