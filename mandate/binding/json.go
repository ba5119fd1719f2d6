package binding

import (
	"fmt"
	"strconv"
	"strings"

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
		return "", !survivesDouble(n)
	}
	for i := range n.Children {
		if rest, found := findRounded(&n.Children[i]); found {
			return stepTo(n, i) + rest, true
		}
	}
	return "", false
}

func survivesDouble(number *jsontree.Node) bool {
	// A double holds any 15 digits.
	if len(number.Text) <= 15 && !strings.ContainsAny(number.Text, "eE") {
		return true
	}
	// A double that is not zero is too near the number to be off by a power of
	// ten, so the exponents need no comparing.
	double, _ := number.Float()
	return significantDigits(number.Text) == significantDigits(strconv.FormatFloat(double, 'e', -1, 64))
}

func significantDigits(number string) string {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}
