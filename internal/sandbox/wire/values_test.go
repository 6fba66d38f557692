package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

func TestAMessageOfTooManyValuesIsNotDecoded(t *testing.T) {
	crowded := `{"activity":"\\","shipment":{"pushes":[` + strings.Repeat("{},", 600_000) + `{}]}}`
	frame := append(binary.BigEndian.AppendUint32([]byte{'m'}, uint32(len(crowded))), crowded...)
	if m, err := wire.Receive[wire.Message](reading(bytes.NewReader(frame)), io.Discard); !errors.Is(err, wire.ErrTooManyValues) || m.Output != nil {
		t.Errorf("the error is %v, and that it was decoded is %t", err, m.Output != nil)
	}
}

func TestLongTextsAndListsStillArrive(t *testing.T) {
	var link bytes.Buffer
	long := strings.Repeat(`",,[{`, 600_000)
	must(t, wire.Send(wire.NewConn(&link), wire.Message{Activity: long, Done: &wire.Done{IgnoredPaths: slices.Repeat([]text.Raw{"path"}, 200_000)}}, nil))
	expect(t, reading(&link), io.Discard, long)
}
