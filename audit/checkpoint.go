package audit

import (
	"bytes"
	"crypto"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/textfile"
)

const (
	checkpointType = "procura-checkpoint+jwt"
	// maxLag is how many records may stand between a checkpoint and the one it
	// signs, and so how many hashes a verifier remembers.
	maxLag = 1 << 18
)

// A Checkpoint is a signed statement that a log holds a record. Kept somewhere
// else, it shows if the log is later cut short. [Verify] checks its signature.
type Checkpoint struct {
	Log string `json:"log"`
	Position
	Time time.Time `json:"ts"`
	// Key is the RFC 7638 thumbprint of the key that signed.
	Key string `json:"key"`
	// JWS is the signed form of the other fields.
	JWS string `json:"jws"`
}

// claims are a checkpoint's payload.
type claims struct {
	Log string `json:"log"`
	Position
	Time time.Time `json:"ts"`
}

// Head returns the last checkpoint in a folder, which may be in use.
func Head(dir string) (*Checkpoint, error) {
	for r, err := range Backward(dir) {
		if err != nil {
			return nil, err
		}
		if r.Event != eventCheckpoint {
			continue
		}
		var m ownMembers
		if err := r.Decode(&m); err != nil {
			return nil, err
		}
		c, _, err := parseCheckpoint(m.JWS)
		if err != nil {
			return nil, fmt.Errorf("%s record %d: %w", dir, r.Seq, err)
		}
		return c, nil
	}
	return nil, fmt.Errorf("%s holds no checkpoint", dir)
}

// LoadCheckpoint reads a file that holds one Checkpoint as JSON.
func LoadCheckpoint(path string) (*Checkpoint, error) {
	text, err := textfile.Read(path, 64<<10)
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", path, err)
	}
	var c Checkpoint
	if json.Unmarshal(text, &c) != nil || c.JWS == "" {
		return nil, fmt.Errorf(`checkpoint %s: it is not what one run of "procura audit head" prints`, path)
	}
	return &c, nil
}

var errNotCheckpoint = errors.New("the checkpoint is malformed")

func parseCheckpoint(compact string) (*Checkpoint, *jws.Token, error) {
	token, err := jws.Parse(compact)
	if err != nil || !token.HasType(checkpointType) {
		return nil, nil, errNotCheckpoint
	}
	// Stray bits in the signature's last character are an edit too.
	if _, err := b64.Decode(compact[strings.LastIndexByte(compact, '.')+1:]); err != nil {
		return nil, nil, errNotCheckpoint
	}
	var c claims
	if json.Unmarshal(token.Payload, &c) != nil || c.Seq == 0 {
		return nil, nil, errNotCheckpoint
	}
	key, _ := token.Header.Get("kid").Str()
	return &Checkpoint{c.Log, c.Position, c.Time, key, compact}, token, nil
}

// A keyring finds public keys by thumbprint.
type keyring map[string]crypto.PublicKey

func verifyCheckpoint(compact string, keys keyring) (*Checkpoint, error) {
	c, token, err := parseCheckpoint(compact)
	if err != nil {
		return nil, err
	}
	key, ok := keys[c.Key]
	if !ok {
		return nil, fmt.Errorf("the checkpoint names the key %q, which is not among those given", c.Key)
	}
	if err := token.VerifyES256(key); err != nil {
		return nil, fmt.Errorf("the checkpoint is not genuine: %w", err)
	}
	return c, nil
}

// signatureIn returns the JWS from the tail of a checkpoint's line.
func signatureIn(tail []byte) string {
	compact, starts := bytes.CutPrefix(tail, []byte(`,"jws":"`))
	compact, ends := bytes.CutSuffix(compact, []byte(`"}`))
	if !starts || !ends {
		return ""
	}
	return string(compact)
}
