// Package textfile reads files as editors and shells really save them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text of a file of at most limit bytes. A byte order mark is
// dropped, and UTF-16 that has one becomes UTF-8. Errors do not name the file.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir():
		return nil, errors.New("it is a folder, not a file")
	case info.Size() > limit:
		return nil, tooLarge(limit)
	}
	return decode(f, info.Size(), limit)
}

// ReadAll is Read for a stream.
func ReadAll(r io.Reader, limit int64) ([]byte, error) { return decode(r, 0, limit) }

func decode(r io.Reader, size, limit int64) ([]byte, error) {
	source := &io.LimitedReader{R: r, N: limit + 1}
	text := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := text.ReadFrom(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	switch {
	case err != nil:
		return nil, err
	case source.N == 0:
		return nil, tooLarge(limit)
	case len(bytes.TrimSpace(text.Bytes())) == 0:
		return nil, errors.New("the file is empty")
	}
	return text.Bytes(), nil
}

func tooLarge(limit int64) error { return fmt.Errorf("it is larger than %d bytes", limit) }
