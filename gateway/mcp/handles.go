package mcp

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"strings"

	josecipher "github.com/go-jose/go-jose/v4/cipher"

	"github.com/procura/procura/internal/mcpwire"
)

// A credential is a client's Authorization header, and owns the sessions and tasks
// that begin with it. The client's id for one is the server's, encrypted under a
// key made from the credential. So a stolen id is of no use alone, and any gateway
// can tell that without keeping a table.
type credential string

const boundPrefix = "procura."

func (c credential) key() cipher.Block {
	key := sha256.Sum256([]byte("procura mcp handle\x00" + c))
	block, _ := aes.NewCipher(key[:]) // It takes any key of this size.
	return block
}

// bind returns the client's id for one of the server's. It uses key wrapping
// (RFC 3394) because a task must have the same id each time that it is named.
func (c credential) bind(id string) string {
	if c == "" && !strings.HasPrefix(id, boundPrefix) {
		return id
	}
	padded := append([]byte(id), make([]byte, 16-len(id)%8)...)
	wrapped, _ := josecipher.KeyWrap(c.key(), padded) // It takes any multiple of 8 bytes.
	return boundPrefix + base64.RawURLEncoding.EncodeToString(wrapped)
}

// unbind is the reverse of bind. It leaves another credential's id as it is.
func (c credential) unbind(id string) (_ string, ok bool) {
	encoded, bound := strings.CutPrefix(id, boundPrefix)
	if !bound {
		return id, true
	}
	wrapped, err := base64.RawURLEncoding.DecodeString(encoded)
	if err == nil {
		wrapped, err = josecipher.KeyUnwrap(c.key(), wrapped)
	}
	if err != nil {
		return id, false
	}
	return strings.TrimRight(string(wrapped), "\x00"), true
}

func (x *exchange) credential() credential { return credential(x.request.Header.Get("Authorization")) }

func (x *exchange) bindTasks(m *mcpwire.Message) { x.gate.renameTasks(m, x.credential().bind) }

// unbindTasks leaves it to the server to say that it has no such task.
func (x *exchange) unbindTasks(m *mcpwire.Message) {
	x.gate.renameTasks(m, func(id string) string {
		id, _ = x.credential().unbind(id)
		return id
	})
}

// renameTasks covers each place where revision 2025-11-25 or the tasks extension
// names a task, other than tasks/list.
func (g *Gate) renameTasks(m *mcpwire.Message, rename func(string) string) {
	if !g.offersTasks() {
		return
	}
	result := m.Child("result")
	for _, o := range []*mcpwire.Object{m.Params, m.Meta.Child(mcpwire.MetaTask), result, result.Child("task"), result.Child("_meta").Child(mcpwire.MetaTask)} {
		if id := o.Text("taskId"); id != "" {
			o.Set("taskId", mcpwire.Quote(rename(id)))
		}
	}
	var ids []string
	if wanted := m.Params.Child("notifications"); json.Unmarshal(wanted.Get("taskIds"), &ids) == nil {
		for i, id := range ids {
			ids[i] = rename(id)
		}
		list, _ := json.Marshal(ids, mcpwire.Lenient...)
		wanted.Set("taskIds", list)
	}
}
