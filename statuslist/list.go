package statuslist

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/procura/procura/internal/b64"
)

// MaxListBytes bounds an uncompressed list: four million entries of two bits.
const MaxListBytes = 1 << 20

var errIndex = errors.New("the index is outside the list")

// A List is a packed array of statuses. It may be read concurrently.
type List struct {
	bits   int64
	packed []byte
}

// New returns a list of valid entries, each of 1, 2, 4 or 8 bits. Its size is
// rounded up to fill a whole byte.
func New(bits int, size int64) (*List, error) {
	if err := checkBits(bits); err != nil {
		return nil, err
	}
	perByte := int64(8 / bits)
	if size < 1 || size > MaxListBytes*perByte {
		return nil, fmt.Errorf("a list of %d-bit entries holds 1 to %d of them, not %d", bits, MaxListBytes*perByte, size)
	}
	return &List{bits: int64(bits), packed: make([]byte, (size+perByte-1)/perByte)}, nil
}

// Decode reads the bits and lst members of a status_list claim. It stops
// inflating at [MaxListBytes].
func Decode(bits int, lst string) (*List, error) {
	if err := checkBits(bits); err != nil {
		return nil, err
	}
	compressed, err := b64.DecodeLoosely(lst)
	if err != nil {
		return nil, fmt.Errorf("lst is %w", err)
	}
	inflater, err := zlib.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, fmt.Errorf("lst is not zlib data: %w", err)
	}
	packed, err := io.ReadAll(io.LimitReader(inflater, MaxListBytes+1))
	if err != nil {
		return nil, fmt.Errorf("lst is not zlib data: %w", err)
	}
	if len(packed) == 0 || len(packed) > MaxListBytes {
		return nil, fmt.Errorf("lst must inflate to between 1 and %d bytes", MaxListBytes)
	}
	return &List{bits: int64(bits), packed: packed}, nil
}

func checkBits(bits int) error {
	if bits != 1 && bits != 2 && bits != 4 && bits != 8 {
		return errors.New("bits must be 1, 2, 4 or 8")
	}
	return nil
}

// Encode returns the list as the lst member of a status_list claim.
func (l *List) Encode() string {
	var compressed bytes.Buffer
	deflater := zlib.NewWriter(&compressed)
	// Writing to memory cannot fail.
	_, _ = deflater.Write(l.packed)
	_ = deflater.Close()
	return b64.Encode(compressed.Bytes())
}

// Size returns the number of entries.
func (l *List) Size() int64 { return int64(len(l.packed)) * 8 / l.bits }

// Get returns the status at index.
func (l *List) Get(index int64) (Status, error) {
	if index < 0 || index >= l.Size() {
		return 0, errIndex
	}
	bit := index * l.bits
	return Status(l.packed[bit/8] >> (bit % 8) & l.mask()), nil
}

// Set changes the status at index.
func (l *List) Set(index int64, status Status) error {
	if index < 0 || index >= l.Size() {
		return errIndex
	}
	if byte(status) > l.mask() {
		return fmt.Errorf("%v does not fit a %d-bit entry", status, l.bits)
	}
	bit := index * l.bits
	l.packed[bit/8] = l.packed[bit/8]&^(l.mask()<<(bit%8)) | byte(status)<<(bit%8)
	return nil
}

func (l *List) mask() byte { return 0xff >> (8 - l.bits) }
