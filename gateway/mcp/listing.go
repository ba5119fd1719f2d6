package mcp

import (
	"slices"
	"strings"

	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate/binding"
)

// filterTools leaves in one page of tools/list what the rules offer, and says
// how to sign for each guarded tool.
func (g *Gate) filterTools(result *mcpwire.Object) {
	if result == nil {
		return
	}
	var offered [][]byte
	for entry := range mcpwire.Tools(result, mcpwire.Shape{"_meta": nil, "execution": nil}) {
		t := g.find(entry.Text("name"))
		if t == nil {
			continue
		}
		// Only the guard may tell a client what to sign.
		entry.Child("_meta").Remove(binding.MetaMapping)
		mcpwire.StripMeta(entry)
		if t.operation != nil {
			entry.Open("_meta").Set(t.bindingKey, t.binding)
			t.hasOutputSchema.Store(new(entry.Has("outputSchema")))
		}
		if !g.allowsTasks(t) {
			entry.Child("execution").Remove("taskSupport")
		}
		offered = append(offered, entry.Bytes())
	}
	result.SetList("tools", offered)
}

// filterCapabilities keeps clients from trying methods that would be refused.
func (g *Gate) filterCapabilities(capabilities *mcpwire.Object) {
	for capability, family := range map[string]string{"resources": "resources/", "prompts": "prompts/", "completions": "completion/", "tasks": "tasks/"} {
		if !slices.ContainsFunc(g.publicMethods, func(method string) bool { return strings.HasPrefix(method, family) }) {
			capabilities.Remove(capability)
		}
	}
	if !g.isPublic("tasks/list") {
		capabilities.Child("tasks").Remove("list")
	}
	if !g.offersTasks() {
		capabilities.Child("extensions").Remove(mcpwire.ExtensionTasks)
	}
}
