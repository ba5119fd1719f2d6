package jsontree

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"unicode/utf8"
)

// Canonical returns n in the form of RFC 8785.
func (n *Node) Canonical() ([]byte, error) { return n.AppendCanonical(nil) }

// AppendCanonical writes n after dst in the form of RFC 8785. It works from the
// tree because parsing the text again would double the cost of every call.
func (n *Node) AppendCanonical(dst []byte) (_ []byte, err error) {
	switch n.Kind {
	case Number:
		f, ok := n.Float()
		if !ok {
			return nil, ErrRange
		}
		if f == 0 {
			return append(dst, '0'), nil // Also for -0.
		}
		return jsontext.AppendFloat(dst, f, 64), nil
	case Array:
		dst = append(dst, '[')
		for i := range n.Children {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = n.Children[i].AppendCanonical(dst); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case Object:
		return n.appendSortedMembers(dst)
	}
	return n.Append(dst), nil
}

func (n *Node) appendSortedMembers(dst []byte) (_ []byte, err error) {
	order := make([]int, 0, 16)
	for i := range n.Children {
		order = append(order, i)
	}
	slices.SortFunc(order, func(i, j int) int { return compareUTF16(n.Children[i].Name, n.Children[j].Name) })
	dst = append(dst, '{')
	for place, i := range order {
		member := &n.Children[i]
		if place > 0 {
			if member.Name == n.Children[order[place-1]].Name {
				return nil, ErrDuplicate
			}
			dst = append(dst, ',')
		}
		if dst, err = member.AppendCanonical(append(appendString(dst, member.Name), ':')); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// compareUTF16 orders names by their UTF-16 code units (RFC 8785, section 3.2.3).
func compareUTF16(a, b string) int {
	for a != "" && b != "" {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y {
			return cmp.Compare(utf16Rank(x), utf16Rank(y))
		}
		a, b = a[xSize:], b[ySize:]
	}
	return cmp.Compare(len(a), len(b))
}

// utf16Rank moves U+E000 to U+FFFF after the characters that need surrogates.
func utf16Rank(r rune) rune {
	if r >= 0xE000 && r <= 0xFFFF {
		return r + utf8.MaxRune
	}
	return r
}
