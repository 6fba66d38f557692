package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/belay-run/belay/internal/sandbox/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reading(r io.Reader) *wire.Conn {
	return wire.NewConn(struct {
		io.Reader
		io.Writer
	}{r, io.Discard})
}

func sending(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func data(c *wire.Conn) (content string, err error) {
	err = c.Data(func(r io.Reader) error {
		all, err := io.ReadAll(r)
		content = string(all)
		return err
	})
	return content, err
}

func expect(t *testing.T, c *wire.Conn, output io.Writer, activity string) {
	t.Helper()
	if m, err := wire.Receive[wire.Message](c, output); err != nil || m.Activity != activity {
		t.Fatalf("received %+v, %v; want the activity %q", m, err, activity)
	}
}

func TestOutputMessagesAndDataArriveApart(t *testing.T) {
	var link bytes.Buffer
	out, large := wire.NewConn(&link), strings.Repeat("\x00\xffm\n", 200_000)
	must(t, errors.Join(
		sending(large)(out), sending("")(out), wire.Send(out, wire.Message{Activity: "read"}, sending(large)),
		wire.Send(out, wire.Message{Activity: "empty"}, sending("")), wire.Send(out, wire.Message{Activity: "ignored"}, sending(large)),
		wire.Send(out, wire.Message{Activity: "refused"}, sending(large)), sending("end")(out), wire.Send(out, wire.Message{Activity: "last"}, nil),
	))
	in, output := reading(iotest.OneByteReader(&link)), &strings.Builder{}
	for _, want := range [][2]string{{"read", large}, {"empty", ""}} {
		expect(t, in, output, want[0])
		if got, err := data(in); err != nil || got != want[1] {
			t.Errorf("the data has %d bytes (%v), want %d", len(got), err, len(want[1]))
		}
	}
	expect(t, in, output, "ignored")
	expect(t, in, output, "refused")
	refusal := errors.New("too large")
	if err := in.Data(func(r io.Reader) error {
		_, err := io.CopyN(io.Discard, r, 10)
		return errors.Join(err, refusal)
	}); !errors.Is(err, refusal) {
		t.Errorf("the error is %v, want the reader's", err)
	}
	expect(t, in, output, "last")
	if output.String() != large+"end" {
		t.Errorf("the output has %d bytes, want %d", output.Len(), len(large)+3)
	}
}

func TestAStreamThatIsCutShortNeverSeemsWhole(t *testing.T) {
	var link bytes.Buffer
	must(t, wire.Send(wire.NewConn(&link), wire.Message{Bundle: true}, sending("all of the pack")))
	for n := range link.Len() {
		in := reading(bytes.NewReader(link.Bytes()[:n]))
		if _, err := wire.Receive[wire.Message](in, io.Discard); err != nil {
			continue
		}
		// A reader acts on what it has read before Data returns, so it must get the error itself.
		var readErr error
		err := in.Data(func(r io.Reader) error {
			_, readErr = io.ReadAll(r)
			return nil
		})
		if readErr == nil || err == nil {
			t.Errorf("cut after %d of %d bytes, the reader gets %v and Data gives %v", n, link.Len(), readErr, err)
		}
	}
}

func TestFramesThatAreNotOursAreRefused(t *testing.T) {
	frame := func(kind byte, size uint32, payload string) string {
		return string(binary.BigEndian.AppendUint32([]byte{kind}, size)) + payload
	}
	for stream, cause := range map[string]string{
		"Welcome to the image\n":     "not belay's",
		frame('m', 128<<20+1, "{}"):  "not belay's",
		frame('m', 2, "[]"):          "cannot unmarshal",
		frame('o', 1<<32-1, "short"): "EOF",
	} {
		if _, err := wire.Receive[wire.Message](reading(strings.NewReader(stream)), io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", stream, err, cause)
		}
	}
	if _, err := data(reading(strings.NewReader(frame('o', 1, "x") + frame('d', 0, "")))); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("output in place of data gives %v", err)
	}
}

func TestConcurrentSendersDoNotMix(t *testing.T) {
	left, right := net.Pipe()
	coordinator, err := wire.Multiplex(left, true)
	must(t, err)
	inside, err := wire.Multiplex(right, false)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(coordinator.Close(), inside.Close())) })
	ours, err := coordinator.Open()
	must(t, err)
	theirs, err := inside.Accept()
	must(t, err)

	const letters, size = "abcdef", 600_000
	out, in, output := wire.NewConn(theirs), wire.NewConn(ours), &strings.Builder{}
	var senders sync.WaitGroup
	for letter := range strings.SplitSeq(letters, "") {
		senders.Go(func() {
			if err := errors.Join(sending("x")(out), wire.Send(out, wire.Message{Activity: letter}, sending(strings.Repeat(letter, size)))); err != nil {
				t.Error(err)
			}
		})
	}
	for range letters {
		m, err := wire.Receive[wire.Message](in, output)
		must(t, err)
		if got, err := data(in); err != nil || got != strings.Repeat(m.Activity, size) {
			t.Errorf("the data after %q is not its own (%v)", m.Activity, err)
		}
	}
	if senders.Wait(); output.String() != "xxxxxx" {
		t.Errorf("the output is %q", output)
	}
}

func TestReservedPlaces(t *testing.T) {
	for target, want := range map[string]bool{
		"/": true, "/tmp": true, "/proc/1": true, "/dev": true, wire.Root: true, wire.Home: true, wire.Work + "/a": true, wire.Binary: true,
		"/tmp/a": false, wire.Home + "/.m2": false, "/belayed": false, "/devices": false,
	} {
		if wire.Reserved(target) != want {
			t.Errorf("that %s is reserved is %t", target, !want)
		}
	}
}
