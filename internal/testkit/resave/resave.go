// Package resave writes a text file again as editors and other systems save it.
package resave

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// Ways returns content in each of those forms, by name. All of them mean the same.
func Ways(content string) map[string][]byte {
	windows := strings.ReplaceAll(content, "\n", "\r\n")
	wide := func(order binary.AppendByteOrder) (data []byte) {
		for _, unit := range utf16.Encode([]rune("\ufeff" + windows)) {
			data = order.AppendUint16(data, unit)
		}
		return data
	}
	return map[string][]byte{
		"clean": []byte(content), "BOM": []byte("\ufeff" + content), "CRLF": []byte(windows), "BOM and CRLF": []byte("\ufeff" + windows),
		"UTF-16LE": wide(binary.LittleEndian), "UTF-16BE": wide(binary.BigEndian),
		"no last newline": []byte(strings.TrimRight(content, "\n")), "blank lines around": []byte("\n\n" + content + "\n\n"),
	}
}
