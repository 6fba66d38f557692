package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"testing"
	"testing/iotest"
)

// FuzzValues holds the count that bounds a message against the decoder's own.
func FuzzValues(f *testing.F) {
	f.Add([]byte(`{"a\\":[1,"\",[{",{}],"b":[]}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if !json.Valid(encoded) {
			return
		}
		decoder, tokens := json.NewDecoder(bytes.NewReader(encoded)), 0
		for decoder.UseNumber(); ; {
			token, err := decoder.Token()
			if err != nil {
				break
			}
			if token != json.Delim('}') && token != json.Delim(']') {
				tokens++
			}
		}
		// A key and its value count once, and an empty list counts as if it had an item.
		if n := values(encoded); tokens > 2*n+1 || n > 2*tokens-1 {
			t.Fatalf("counted %d values in %d tokens", n, tokens)
		}
	})
}

// unread is a whole stream in memory, of which FuzzFrames takes the frames that a Conn should.
type unread []byte

// take returns as much of the next frame as there is.
func (u *unread) take() (k kind, payload []byte, whole bool) {
	rest := *u
	if *u = nil; len(rest) < 5 {
		return 0, nil, false
	}
	end := 5 + int64(binary.BigEndian.Uint32(rest[1:]))
	if end > int64(len(rest)) {
		return kind(rest[0]), rest[5:], false
	}
	*u = rest[end:]
	return kind(rest[0]), rest[5:end], true
}

func (u *unread) message() (m Message, printed []byte, ok, ended bool) {
	for len(*u) > 0 {
		k, payload, whole := u.take()
		if k == output {
			printed = append(printed, payload...)
		}
		if !whole || k != output && k != data {
			ok = whole && k == message && json.Unmarshal(payload, &m) == nil
			return m, printed, ok, false
		}
	}
	return m, printed, false, true
}

func (u *unread) data() (all []byte, ok bool) {
	for {
		k, payload, whole := u.take()
		if k != data {
			return all, false
		}
		if all = append(all, payload...); !whole || len(payload) == 0 {
			return all, whole
		}
	}
}

// FuzzFrames wants of any stream exactly its messages, output and data, and never a clean end within a frame.
func FuzzFrames(f *testing.F) {
	var sent bytes.Buffer
	c := NewConn(&sent)
	_, err := c.Write([]byte("hello\n"))
	err = errors.Join(err, Send(c, Message{Bundle: true}, func(w io.Writer) error {
		_, err := io.WriteString(w, "PACK")
		return err
	}), Send(c, Message{Output: &Output{Pushes: []Push{{Repo: "\xff", Remote: "origin"}}}}, nil), Send(c, Message{Done: &Done{Error: "no"}}, nil))
	if err != nil {
		f.Fatal(err)
	}
	for _, readsData := range []bool{true, false} {
		f.Add(sent.Bytes(), readsData, !readsData)
	}
	for _, cut := range []string{"m\x07\xff\xff\xff", "o\x00\x00\x00\x02a", "d\x00\x00\x00\x01", "m\x00"} {
		f.Add([]byte(cut), false, false)
	}
	f.Fuzz(func(t *testing.T, stream []byte, readsData, trickles bool) {
		var in io.Reader = bytes.NewReader(stream)
		if trickles {
			in = iotest.OneByteReader(in)
		}
		c.in.Reset(in)
		for model := unread(stream); ; {
			var printed bytes.Buffer
			got, err := Receive[Message](c, &printed)
			want, wantPrinted, ok, ended := model.message()
			if ok != (err == nil) || ended != errors.Is(err, io.EOF) || ok && !reflect.DeepEqual(got, want) || !bytes.Equal(printed.Bytes(), wantPrinted) {
				t.Fatalf("got %+v after %q, %v; want %+v after %q, sound: %t, ended: %t", got, &printed, err, want, wantPrinted, ok, ended)
			}
			if ok && got.Bundle && readsData {
				var read bytes.Buffer
				err := c.Data(func(r io.Reader) error {
					_, err := read.ReadFrom(r)
					return err
				})
				var want []byte
				if want, ok = model.data(); ok != (err == nil) || !bytes.Equal(read.Bytes(), want) {
					t.Fatalf("got the data %q, %v; want %q, whole: %t", &read, err, want, ok)
				}
			}
			if !ok {
				return
			}
		}
	})
}
