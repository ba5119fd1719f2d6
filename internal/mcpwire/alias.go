package mcpwire

import (
	"bytes"
	"crypto/rand"
	"encoding/json/jsontext"
)

// A call is settled by the response that has its id, so no two requests that a
// server is working on may share one. Where the gateway cannot know that they do
// not, it sends an alias: a unique id that holds the client's, which any gateway
// can therefore put back.
const aliasPrefix = "procura:"

func NewAlias(id []byte) []byte { return Quote(aliasPrefix + rand.Text() + ":" + string(id)) }

func IsAlias(id []byte) bool { return bytes.HasPrefix(Unquote(id), []byte(aliasPrefix)) }

// restore puts the client's own value back in a member that holds an alias.
func restore(o *Object, name string) {
	rest, ok := bytes.CutPrefix(Unquote(o.Get(name)), []byte(aliasPrefix))
	if _, id, _ := bytes.Cut(rest, []byte(":")); ok && jsontext.Value(id).IsValid() {
		o.Set(name, id)
	}
}

// RestoreAliases covers each place where a server repeats a client's id or token.
func (m *Message) RestoreAliases() {
	if m.Method == "" {
		restore(m.Object, "id")
		restore(m.Child("result").Child("_meta"), MetaSubscription)
		m.ID = m.Get("id")
		return
	}
	restore(m.Params, "progressToken")
	restore(m.Params, "requestId")
	restore(m.Meta, MetaSubscription)
}
