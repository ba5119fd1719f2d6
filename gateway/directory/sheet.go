package directory

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/procura/procura/internal/textfile"
)

const (
	maxFileBytes = 512 << 20
	// maxRowBytes bounds what a row of empty cells takes: a hundred times its size.
	maxRowBytes = 256 << 10
	// A table must begin within this many lines and bytes of the file's start.
	maxTitleLines = 100
	maxTitleBytes = 256 << 10
	separators    = ",;\t|"
	digits        = "0123456789"
)

// A column is known by any of its titles, the most exact first.
type column struct {
	titles   []string
	optional bool
}

// A layout describes one kind of file.
type layout struct {
	columns []column
	// guess, if set, returns the columns' places in a first row that is not a header.
	guess func(cells []string) []int
	// isRow tells a row from a title by its cells, in the columns' order.
	isRow func(cells []string) bool
	// expected ends the sentence "no table was found: ...".
	expected string
}

// A sheet is a CSV file whose table has been found.
type sheet struct {
	layout
	// rows starts at the table's first line, after skipped others.
	rows    []byte
	skipped int
	// doubtful is how many of the first lines of rows may be titles.
	doubtful  int
	separator rune
	// places has each column's place in a row, or -1.
	places []int
	width  int
}

// read calls row with the line of each row and its cells, in the columns' order.
func (l layout) read(path string, row func(line int, cells []string) error) error {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	s := l.find(data, l.header)
	if s == nil && l.guess != nil {
		if s = l.find(data, l.guess); s != nil {
			// With no header to end them, what looks like titles may be faulty rows.
			s.rows, s.skipped, s.doubtful = data, 0, s.skipped
		}
	}
	switch {
	case s == nil && bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return fmt.Errorf("%s: this is a workbook or an archive; save the sheet as CSV", path)
	case s == nil:
		return fmt.Errorf("%s: no table was found: %s", path, l.expected)
	}
	if line := s.rowAmong(data[:len(data)-len(s.rows)]); line > 0 {
		return fmt.Errorf("%s:%d: this row comes before the header on line %d; move the header to the top", path, line, s.skipped+1)
	}
	empty := true
	if line, err := s.each(func(line int, cells []string) error { empty = false; return row(line, cells) }); err != nil {
		return fmt.Errorf("%s:%d: %w", path, line, err)
	}
	if empty {
		// An export that failed looks like this, and would refuse every call.
		return fmt.Errorf("%s:%d: there is no row under the header; list at least one account", path, s.skipped+1)
	}
	return nil
}

// rowAmong returns the line of a row that would be lost among the titles, or 0.
// Sorting a sheet together with its header puts rows there.
func (s *sheet) rowAmong(titles []byte) int {
	picked, number := make([]string, len(s.places)), 0
	for line := range bytes.Lines(titles) {
		number++
		if cells, err := newReader(bytes.NewReader(line), s.separator).Read(); err == nil && !isComment(cells) {
			if s.pick(picked, cells); s.isRow(picked) {
				return number
			}
		}
	}
	return 0
}

// pick puts a row's cells in the columns' order.
func (s *sheet) pick(picked, cells []string) {
	for i, place := range s.places {
		if picked[i] = ""; place >= 0 && place < len(cells) {
			picked[i] = plain(cells[place])
		}
	}
}

// find starts the table at the first line in which locate finds the columns.
func (l layout) find(data []byte, locate func(cells []string) []int) *sheet {
	offset, skipped := 0, 0
	for line := range bytes.Lines(data) {
		if skipped == maxTitleLines || offset+len(line) > maxTitleBytes {
			break
		}
		for _, separator := range separators {
			if cells, err := newReader(bytes.NewReader(line), separator).Read(); err == nil && !isComment(cells) {
				if places := locate(cells); places != nil {
					return &sheet{layout: l, rows: data[offset:], skipped: skipped, separator: separator, places: places, width: len(cells)}
				}
			}
		}
		offset, skipped = offset+len(line), skipped+1
	}
	return nil
}

func newReader(source io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(source)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// header returns the columns' places if the cells are their titles.
func (l layout) header(cells []string) []int {
	titles := make([]string, len(cells))
	for i, cell := range cells {
		titles[i] = strings.Map(titleLetter, cell)
	}
	places := make([]int, len(l.columns))
	for i, c := range l.columns {
		places[i] = -1
		for _, title := range slices.Backward(c.titles) {
			if place := slices.Index(titles, title); place >= 0 {
				places[i] = place
			}
		}
		if places[i] < 0 && !c.optional {
			return nil
		}
	}
	return places
}

func titleLetter(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

// each returns the line at which it failed.
func (s *sheet) each(row func(line int, cells []string) error) (int, error) {
	source := &io.LimitedReader{R: bytes.NewReader(s.rows)}
	reader, picked := newReader(source, s.separator), make([]string, len(s.places))
	for start := 0; ; {
		// The reader passes over empty lines by itself, and they are part of no row.
		start = len(s.rows) - len(bytes.TrimLeft(s.rows[max(start, int(reader.InputOffset())):], "\r\n"))
		source.N = int64(start) - reader.InputOffset() + maxRowBytes + 1
		cells, err := reader.Read()
		if reader.InputOffset() > int64(start+maxRowBytes) {
			return s.skipped + 1 + bytes.Count(s.rows[:start], []byte("\n")), fmt.Errorf("this row is longer than %d bytes; look for a quote that is not closed", maxRowBytes)
		} else if err == io.EOF {
			return 0, nil
		} else if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return s.skipped + broken.StartLine, fmt.Errorf("%w; put a cell that has quotes in quotes, and double those inside", broken.Err)
		}
		line, _ := reader.FieldPos(0)
		line += s.skipped
		for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) == 0 || isComment(cells) || line <= s.doubtful && isTitle(cells) {
			continue
		}
		switch s.pick(picked, cells); {
		case len(cells) > s.width:
			return line, fmt.Errorf("this row has %d cells and the first has %d; put quotes around a cell that has a %q, and give each account a row", len(cells), s.width, s.separator)
		case s.isHeader(cells, picked):
			continue
		}
		if err := row(line, picked); err != nil {
			return line, err
		}
	}
}

// isHeader finds the header again where files were joined. A digit in the last
// column spares nearly every row the full test.
func (s *sheet) isHeader(cells, picked []string) bool {
	last := picked[len(picked)-1]
	return !strings.ContainsAny(last, digits) && slices.Equal(s.header(cells), s.places)
}

func isTitle(cells []string) bool {
	_, notHost := readHost(cells[0])
	return len(cells) == 1 && notHost != nil
}

// isComment leaves "#" alone, which titles a column of row numbers, and "####",
// which is a number that did not fit its column.
func isComment(cells []string) bool {
	return strings.HasPrefix(cells[0], "#") && strings.Trim(cells[0], "#") != ""
}

// plain drops the space around a cell, and the marks that keep a number as text in
// a spreadsheet: '0123 and ="0123".
func plain(cell string) string {
	cell = strings.TrimSpace(cell)
	if inner, ok := strings.CutPrefix(cell, `="`); ok {
		return strings.TrimSuffix(inner, `"`)
	}
	return strings.TrimPrefix(cell, "'")
}
