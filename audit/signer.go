package audit

import (
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/procura/procura/internal/jws"
)

func (l *Log) runSigner() {
	defer close(l.signerEnded)
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for stopping := false; !stopping; {
		select {
		case <-tick.C:
		case <-l.stopSigner:
			stopping = true
		}
		err := l.checkpoint()
		l.mu.Lock()
		l.signErr = err
		l.mu.Unlock()
	}
}

// checkpoint signs the records so far, if any are new. It signs only synced
// ones, so that no signature exists for a chain that a failed write undoes.
func (l *Log) checkpoint() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.awaitAll(); err != nil {
		return err
	}
	covered := l.synced.link
	if covered.seq == l.signedUpTo {
		return nil
	}

	l.signingSince = time.Now()
	l.mu.Unlock()
	signature, err := l.sign(covered)
	l.mu.Lock()
	l.signingSince = time.Time{}
	if err != nil {
		return err
	}
	if lag := l.last.seq - covered.seq; lag >= maxLag {
		return fmt.Errorf("the audit key is too slow: %d records were written while it signed", lag)
	}

	l.chainCheckpoint(signature)
	seq := l.last.seq
	if err := l.awaitAll(); err != nil {
		return err
	}
	if seq == covered.seq+1 {
		l.signedUpTo = seq
	}
	return nil
}

func (l *Log) sign(covered link) (string, error) {
	payload, err := json.Marshal(claims{l.id, covered.position(), l.now().UTC()})
	if err != nil {
		return "", err
	}
	signature, err := jws.Sign(l.signer, jws.Header{Type: checkpointType, KeyID: l.keyID}, payload)
	if err == nil {
		// A bad signature would fail the whole log for ever.
		_, err = verifyCheckpoint(signature, keyring{l.keyID: l.signer.Public()})
	}
	if err != nil {
		return "", fmt.Errorf("the audit key cannot sign a checkpoint: %w", err)
	}
	return signature, nil
}

// chainCheckpoint repeats the time of the record before. No signature covers
// the last checkpoint's own line, so it holds nothing that cannot be checked.
func (l *Log) chainCheckpoint(signature string) {
	l.chain(entry{l.last.time, eventCheckpoint, ownMembers{JWS: signature}.encode()}, false)
}
