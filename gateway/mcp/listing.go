package mcp

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/procura/procura/mandate/binding"
)

// filterTools leaves in one page of tools/list what the rules offer, and says
// how to sign for each guarded tool.
func (g *Gate) filterTools(result *object) {
	if result == nil {
		return
	}
	var listed []jsontext.Value
	// A list that cannot be read offers nothing.
	_ = json.Unmarshal(result.get("tools"), &listed, lenient...)
	offered := []byte{'['}
	for _, raw := range listed {
		entry, err := readObject(raw, shape{"_meta": nil, "execution": nil}, lenient...)
		t := g.find(entry.text("name"))
		if err != nil || t == nil {
			continue
		}
		// Only the guard may tell a client what to sign.
		entry.child("_meta").remove(binding.MetaMapping)
		stripMeta(entry)
		if t.operation != nil {
			entry.open("_meta").set(t.bindingKey, t.binding)
			t.hasOutputSchema.Store(new(entry.has("outputSchema")))
		}
		if !g.allowsTasks(t) {
			entry.child("execution").remove("taskSupport")
		}
		if len(offered) > 1 {
			offered = append(offered, ',')
		}
		offered = append(offered, entry.bytes()...)
	}
	result.set("tools", append(offered, ']'))
}

// filterCapabilities keeps clients from trying methods that would be refused.
func (g *Gate) filterCapabilities(capabilities *object) {
	for capability, family := range map[string]string{"resources": "resources/", "prompts": "prompts/", "completions": "completion/", "tasks": "tasks/"} {
		if !slices.ContainsFunc(g.publicMethods, func(method string) bool { return strings.HasPrefix(method, family) }) {
			capabilities.remove(capability)
		}
	}
	if !g.isPublic("tasks/get") {
		capabilities.child("extensions").remove(extensionTasks)
	}
}
