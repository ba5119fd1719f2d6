package scenario

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/procura/procura/sandbox/world"
)

// The SGR parameters of ECMA-48.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

const columns = 80

// A Terminal tells a story in lines of at most 80 columns.
type Terminal struct {
	Out    io.Writer
	Colour bool

	headings int
}

// Print suits [Options.Each].
func (t *Terminal) Print(event world.Event) {
	switch event.Kind {
	case world.Heading:
		t.headings++
		fmt.Fprintf(t.Out, "\n%s\n", t.paint(bold, fmt.Sprintf("%d. %s", t.headings, event.Text)))
	case world.Called:
		t.printCall(event.Call)
	case world.Success:
		fmt.Fprintf(t.Out, "\n%s\n", t.paint(green, event.Text))
	case world.Failure:
		fmt.Fprintf(t.Out, "\n%s\n", t.paint(red, wrap(event.Text, 0)))
	default:
		fmt.Fprintf(t.Out, "   %s\n", wrap(event.Text, 3))
		for _, term := range event.Terms {
			// Two dates never fit one line, and should not be broken in the middle.
			text, end, isPeriod := strings.Cut(term.Text, " until ")
			fmt.Fprintf(t.Out, "     %s %s\n", t.paint(faint, fmt.Sprintf("%-13s", term.Label)), wrap(text, 19))
			if isPeriod {
				fmt.Fprintf(t.Out, "%19s%s\n", "", wrap("until "+end, 19))
			}
		}
	}
}

func (t *Terminal) printCall(call *world.Call) {
	style := yellow
	switch call.Verdict {
	case world.Allowed:
		style = green
	case world.Denied:
		style = red
	}
	fmt.Fprintf(t.Out, "   %s %s\n", t.paint(style, fmt.Sprintf("%-7s", call.Verdict)), call.Title)
	if call.Code != "" {
		fmt.Fprintf(t.Out, "%11s%s\n", "", t.paint(style, string(call.Code)))
	}
	if call.Reason != "" {
		fmt.Fprintf(t.Out, "%11s%s\n", "", t.paint(faint, wrap(call.Reason, 11)))
	}
}

func (t *Terminal) paint(style, text string) string {
	if !t.Colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// wrap breaks text that starts after indent columns, and indents the later lines.
func wrap(text string, indent int) string {
	var lines strings.Builder
	column := indent
	for word := range strings.FieldsSeq(text) {
		width := utf8.RuneCountInString(word)
		switch {
		case column == indent:
		case column+1+width > columns:
			lines.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			lines.WriteByte(' ')
			column++
		}
		lines.WriteString(word)
		column += width
	}
	return lines.String()
}
