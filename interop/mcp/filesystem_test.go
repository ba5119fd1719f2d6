package mcp_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
)

func TestFilesystemServer(t *testing.T) {
	site, files := newSite(t), t.TempDir()
	note, written := filepath.Join(files, "note.txt"), filepath.Join(files, "new.txt")
	must.Get(0, os.WriteFile(note, []byte("già letto"), 0o600))
	site.Guard(nodeServer("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", files), `tools: {
  read_text_file: {action: files.read, amount: none, payee: none, owner: none},
  write_file: {action: files.write, amount: none, payee: none, owner: none},
  list_allowed_directories: {public: true}}`)
	write := arguments{"path": written, "content": "hello"}

	reader := startAssistant(t, site.BridgeArgs(site.Approve(testworld.Actions("files.read"))))
	reader.want("", nil, "list_allowed_directories mandate_status read_text_file")
	reader.want("list_allowed_directories", nil, filepath.Base(files))
	reader.want("read_text_file", arguments{"path": note}, "già letto")
	if refused := reader.want("write_file", write, "plenipo: DENY ACTION_NOT_PERMITTED"); !refused.IsError {
		t.Error("the refusal is not marked as an error")
	}
	reader.want("move_file", arguments{"source": note, "destination": written}, "is not offered")
	if entries := must.Get(os.ReadDir(files)); len(entries) != 1 || entries[0].Name() != "note.txt" {
		t.Fatalf("the folder has %v", entries)
	}

	// The same write works under a mandate that covers it.
	wider := site.Approve(testworld.Actions("files.*"))
	writer := startAssistant(t, site.BridgeArgs(wider))
	writer.want("", nil, "list_allowed_directories mandate_status read_text_file write_file")
	writer.want("write_file", write, "new.txt")
	if got := string(must.Get(os.ReadFile(written))); got != "hello" {
		t.Errorf("the file has %q", got)
	}
}
