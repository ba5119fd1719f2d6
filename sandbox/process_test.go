package sandbox

import (
	"bytes"
	"html"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
)

func TestBinary(t *testing.T) {
	binary, dir := must.Get(process.Procura()), t.TempDir()
	cmd := exec.Command(binary, "sandbox", "--public", "--listen", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	server := must.Get(process.Start(cmd))
	defer server.Kill()
	read := func(response *http.Response, err error) (url string, body []byte) {
		defer must.Get(response, err).Body.Close()
		return response.Request.URL.String(), must.Get(io.ReadAll(response.Body))
	}
	playground, _ := read(http.PostForm(server.URL+"/play", household()))
	_, page := read(http.PostForm(playground+"/approve", nil))

	// The commands in the playground and on the home page work as they stand.
	for _, name := range []string{"agent.pem", "chain.json", "iban.txt"} {
		_, file := read(http.Get(playground + "/" + name))
		must.Get(0, os.WriteFile(filepath.Join(dir, name), file, 0o600))
	}
	_, home := read(http.Get(server.URL))
	for i, offer := range [][]byte{page, home} {
		call := exec.Command("sh", "-c", `"$0" `+html.UnescapeString(string(regexp.MustCompile(`procura (call [^<]+)`).FindSubmatch(offer)[1])), binary)
		call.Dir = dir
		if output, err := call.CombinedOutput(); err != nil || !bytes.Contains(output, []byte([]string{"248750", "247500"}[i])) {
			t.Errorf("%v: %s", err, output)
		}
	}

	// On SIGTERM a live page is ended rather than cut off, and no audit folder stays.
	live := must.Get(http.Get(server.URL + string(watchLink.Find(page)))) //nolint:bodyclose // The next line does.
	defer live.Body.Close()
	if err := server.Stop(); err != nil {
		t.Errorf("%v: %s", err, server.Output())
	}
	if _, err := io.ReadAll(live.Body); err != nil {
		t.Errorf("the live page: %v", err)
	}
	if left := must.Get(filepath.Glob(filepath.Join(dir, "procura-*"))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
