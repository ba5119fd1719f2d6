package agent

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"mime"
	"net/http"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const maxProblemBytes = 64 << 10

// ReadRefusal returns the guard's refusal in an answer, or nil if the answer is
// the service's own. The body can still be read from its start.
func ReadRefusal(resp *http.Response) *mandate.Refusal {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode < http.StatusBadRequest || mediaType != binding.ProblemMediaType {
		return nil
	}
	head, err := io.ReadAll(io.LimitReader(resp.Body, maxProblemBytes))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), resp.Body), resp.Body}

	var problem binding.Problem
	if err != nil || json.Unmarshal(head, &problem) != nil {
		return nil
	}
	return problem.Refusal()
}
