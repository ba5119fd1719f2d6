package binding

import (
	"fmt"

	"github.com/procura/procura/internal/jsontree"
)

// parseJSON refuses numbers that RFC 8785 would round. Two such numbers share
// a hash, so a signature over one would pass for the other.
func parseJSON(data []byte) (*jsontree.Node, error) {
	root, err := jsontree.Parse(data)
	if err != nil {
		return nil, err
	}
	if at, found := findRounded(root); found {
		return nil, fmt.Errorf("the number at %.128q has more digits than a signature can cover; send it as a string", at)
	}
	return root, nil
}

func findRounded(n *jsontree.Node) (pointer string, found bool) {
	if n.Kind == jsontree.Number {
		return "", n.Rounds()
	}
	for i := range n.Children {
		if rest, found := findRounded(&n.Children[i]); found {
			return stepTo(n, i) + rest, true
		}
	}
	return "", false
}
