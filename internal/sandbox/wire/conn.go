package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/yamux"
)

const (
	// maxMessage is above a prompt with the longest description, however JSON escapes it.
	maxMessage = 128 << 20
	maxChunk   = 256 << 10
)

// Multiplex carries many streams over the one connection that a sandbox has.
// The coordinator opens one for a Conn; each that the inside opens is for the proxy.
func Multiplex(link io.ReadWriteCloser, coordinator bool) (*yamux.Session, error) {
	config := yamux.DefaultConfig()
	// A laptop may sleep, and a closed link tells of an end soon enough.
	config.EnableKeepAlive, config.ConnectionWriteTimeout, config.StreamOpenTimeout, config.StreamCloseTimeout = false, math.MaxInt64, 0, 0
	config.LogOutput = io.Discard
	if coordinator {
		return yamux.Client(link, config)
	}
	return yamux.Server(link, config)
}

// kind is the first byte of a frame. The frame's length follows in four bytes.
type kind byte

const (
	message kind = 'm'
	output  kind = 'o'
	// data frames follow some messages, and end with an empty one.
	data kind = 'd'
)

// Conn is the stream of requests, messages and output.
type Conn struct {
	mu  sync.Mutex
	out io.Writer
	in  *bufio.Reader
}

// NewConn frames a stream.
func NewConn(stream io.ReadWriter) *Conn {
	return &Conn{out: stream, in: bufio.NewReaderSize(stream, maxChunk)}
}

func (c *Conn) frame(k kind, payload []byte) error {
	_, err := c.out.Write(append(binary.BigEndian.AppendUint32([]byte{byte(k)}, uint32(len(payload))), payload...))
	return err
}

// chunker writes frames of one kind.
type chunker struct {
	*Conn
	kind kind
}

func (c chunker) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, maxChunk) {
		if err := c.frame(c.kind, chunk); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Write sends output. Like Send, it is safe for concurrent use.
func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return chunker{c, output}.Write(p)
}

// Send sends a value and, with write, the data that follows it.
func Send[T Request | Message](c *Conn, value T, write func(io.Writer) error) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.frame(message, encoded); err != nil || write == nil {
		return err
	}
	return errors.Join(write(chunker{c, data}), c.frame(data, nil))
}

// CopyFrom returns a write function, as Send takes, that copies r.
func CopyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

func (c *Conn) next() (kind, int64, error) {
	var header [5]byte
	_, err := io.ReadFull(c.in, header[:])
	return kind(header[0]), int64(binary.BigEndian.Uint32(header[1:])), err
}

// payload copies the rest of a frame. A stream ends cleanly only between frames.
func (c *Conn) payload(w io.Writer, size int64) error {
	_, err := io.CopyN(w, c.in, size)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Receive returns the next value, and copies the printed output before it to w. It skips data that was not read.
func Receive[T Request | Message](c *Conn, w io.Writer) (value T, err error) {
	for {
		k, size, err := c.next()
		switch {
		case err != nil:
		case k == output:
			err = c.payload(w, size)
		case k == data:
			err = c.payload(io.Discard, size)
		case k != message || size > maxMessage:
			err = fmt.Errorf("a frame of kind %q and %d bytes is not belay's", k, size)
		default:
			// The buffer grows with what arrives, and not with what the header claims.
			var encoded bytes.Buffer
			if err = c.payload(&encoded, size); err == nil {
				err = decode(encoded.Bytes(), &value)
			}
			return value, err
		}
		if err != nil {
			return value, err
		}
	}
}

// Data calls read with the data that follows the last value, and skips whatever read leaves.
func (c *Conn) Data(read func(io.Reader) error) error {
	r := &dataReader{Conn: c}
	err := read(r)
	if _, drainErr := io.Copy(io.Discard, r); !errors.Is(err, drainErr) {
		return errors.Join(err, drainErr)
	}
	return err
}

type dataReader struct {
	*Conn
	left int64
	// end is io.EOF only after the empty frame.
	end error
}

func (r *dataReader) Read(p []byte) (int, error) {
	if r.left == 0 && r.end == nil {
		k, size, err := r.next()
		r.left = size
		if err != nil || k != data {
			r.end = io.ErrUnexpectedEOF
		} else if size == 0 {
			r.end = io.EOF
		}
	}
	if r.end != nil {
		return 0, r.end
	}
	n, err := r.in.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if err != nil {
		r.end = io.ErrUnexpectedEOF
	}
	return n, r.end
}

// maxValues bounds what a message decodes to, since three bytes of JSON can make a large struct.
// The longest honest list has one value for each uncommitted path.
const maxValues = 1_000_000

// ErrTooManyValues means that a message from inside was refused without being decoded.
var ErrTooManyValues = fmt.Errorf("it sent a message of more than %d values", maxValues)

func decode[T Request | Message](encoded []byte, value *T) error {
	if _, inbound := any(value).(*Message); inbound && values(encoded) > maxValues {
		return ErrTooManyValues
	}
	return json.Unmarshal(encoded, value)
}

// values counts the commas and the opening brackets outside strings. One of them precedes each nested value.
func values(encoded []byte) (n int) {
	quoted := false
	for i := 0; i < len(encoded); i++ {
		switch encoded[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case ',', '[', '{':
			if !quoted {
				n++
			}
		}
	}
	return n
}
