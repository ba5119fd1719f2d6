package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
)

func TestInspectPrintsNoControlCharacters(t *testing.T) {
	const controls = "\x1b\r\x7f\u009b\u202e\U000e0041"
	holder := testworld.New(t).Approve().Delegate(func(m *mandate.Mandate) { m.ID = "chosen-id" + controls })
	path := filepath.Join(t.TempDir(), "chain.json")
	if err := agent.SaveChain(path, holder.Chain); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{
		"--json=false": "chosen-id\ufffd",
		"--json":       `chosen-id\u001b\r\u007f\u009b\u202e\udb40\udc41`,
	} {
		var out strings.Builder
		cmd := rootCommand()
		cmd.SetOut(&out)
		cmd.SetArgs([]string{"mandate", "inspect", path, flag})
		if err := cmd.Execute(); err != nil || strings.ContainsAny(out.String(), controls) || !strings.Contains(out.String(), want) {
			t.Errorf("%s: %v\n%q", flag, err, out.String())
		}
	}
}
